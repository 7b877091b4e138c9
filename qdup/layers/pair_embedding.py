"""The input representation of a BERT encoder for a text pair (Devlin et al. 2019, figure 2)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from qdup.layers.masking import Tensor
from qdup.layers.validation import PAIR_SPECS, ValidatedLayer, make_error, validate_integer


@keras.saving.register_keras_serializable(package="qdup")
class PairEmbedding(ValidatedLayer):
    """Concatenates [CLS] A [SEP] B [SEP], and adds position and segment embeddings.

    A's padding stays inside the sequence. It is masked, and doesn't advance the position.

    Args:
        special_token_counts: The number of special tokens before, between and after the texts.
        max_sequence_length: The number of position embeddings.
        **kwargs: Arguments of `keras.Layer`.
    """

    input_specs = PAIR_SPECS
    output_masks = (1,)

    def __init__(
        self, special_token_counts: Sequence[int], max_sequence_length: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(special_token_counts, Sequence) or len(special_token_counts) != 3:
            requirement = "`special_token_counts` must be a sequence of 3 integers"
            raise make_error(self, requirement, f"special_token_counts={special_token_counts!r}")
        self.special_token_counts = [
            validate_integer(self, f"special_token_counts[{index}]", count, minimum=0)
            for index, count in enumerate(special_token_counts)
        ]
        min_length = sum(self.special_token_counts) + 2  # at least one token of each text
        self.max_sequence_length = validate_integer(
            self, "max_sequence_length", max_sequence_length, minimum=min_length
        )

    def build(self, a_shape: tuple[int, ...]) -> None:
        """Creates the three embedding tables for an input of `a_shape`."""
        (width,) = self.fix_axes("width", a=a_shape)
        self.special_embeddings, self.position_embeddings, self.segment_embeddings = (
            self.add_weight(shape=(row_count, width), initializer="uniform", name=name)
            for name, row_count in [
                ("special_embeddings", sum(self.special_token_counts)),
                ("position_embeddings", self.max_sequence_length),
                ("segment_embeddings", 2),
            ]
        )

    def call(self, a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Embeds the pair as one sequence.

        Args:
            a: The first text's token vectors, (batch, a_length, width).
            b: The second text's token vectors, (batch, b_length, width).
            a_mask: The padding mask of `a`, (batch, a_length).
            b_mask: The padding mask of `b`, (batch, b_length).

        Returns:
            The sequence, (batch, length, width), and its padding mask, (batch, length).
        """
        prefix_length, separator_length, _ = self.special_token_counts
        split_indices = [prefix_length, prefix_length + separator_length]
        special_tokens = ops.zeros_like(a[:, :1]) + self.special_embeddings
        prefix, separator, suffix = ops.split(special_tokens, split_indices, axis=1)
        a_segment = ops.concatenate([prefix, a, separator], axis=1) + self.segment_embeddings[0]
        b_segment = ops.concatenate([b, suffix], axis=1) + self.segment_embeddings[1]

        prefix_mask, separator_mask, suffix_mask = (
            ops.ones_like(tokens[..., 0], dtype="bool") for tokens in (prefix, separator, suffix)
        )
        mask = ops.concatenate([prefix_mask, a_mask, separator_mask, b_mask, suffix_mask], axis=1)
        positions = ops.cumsum(ops.cast(mask, "int32"), axis=1) - 1
        position_vectors = ops.take(self.position_embeddings, positions, axis=0)
        return ops.concatenate([a_segment, b_segment], axis=1) + position_vectors, mask
