"""Intra-sentence attention (Parikh et al. 2016, section 3.4)."""

import keras
from keras import ops

from qdup.layers.masking import Tensor, masked_softmax
from qdup.layers.validation import SEQUENCE_SPECS, TensorSpec, ValidatedLayer

MAX_DISTANCE = 10  # greater distances share one bias in each direction


@keras.saving.register_keras_serializable(package="qdup")
class IntraAttention(ValidatedLayer):
    """Self-attention with a relative-position bias, concatenated to its input.

    a'_i = Σ_j softmax_j(F(a_i)ᵀ F(a_j) + d_{i-j}) a_j
    """

    input_specs = (TensorSpec("f", ("batch", "length", "f_width")), *SEQUENCE_SPECS)
    output_masks = ("length",)

    def build(self) -> None:
        """Creates the bias d, with one element for each clipped distance."""
        self.d = self.add_weight(shape=(2 * MAX_DISTANCE + 3,), initializer="zeros", name="bias")

    def call(self, f: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """Attends from each word over its own sequence.

        Args:
            f: F(`words`), (batch, length, f_width).
            words: The word vectors a, (batch, length, width).
            mask: Their padding mask, (batch, length).

        Returns:
            [a, a'], (batch, length, 2 * width).
        """
        positions = ops.cumsum(ops.ones_like(mask[0], dtype="int32"))
        distances = positions[:, None] - positions[None, :]
        bias_indices = ops.clip(distances, -MAX_DISTANCE - 1, MAX_DISTANCE + 1) + MAX_DISTANCE + 1
        scores = ops.einsum("nik,njk->nij", f, f) + ops.take(self.d, bias_indices)
        context = ops.matmul(masked_softmax(scores, mask[:, None, :]), words)
        return ops.concatenate([words, context], axis=-1)
