"""The attend step of the matcher's head: each token's difference from its aligned token."""

from collections.abc import Mapping

import keras
from keras import ops

from qdup.layers.masking import (
    Tensor,
    apply_mask,
    l2_normalize,
    masked_softmax,
    shift_diagonal_backward,
)
from qdup.layers.validation import PAIR_SPECS, ValidatedLayer, make_error

ID_WIDTH = 2  # the last two columns of a token's vector encode its id


@keras.saving.register_keras_serializable(package="qdup")
class AlignedDifference(ValidatedLayer):
    """Aligns each token of A with B, and computes difference and word-order features.

    The embedding of a token that occurs in both texts, in the same order, is zeroed. Later layers
    therefore learn which edits change the label, and not the topics of the training data.
    """

    input_specs = PAIR_SPECS
    output_masks = ("a_length", "a_length")
    autocasts_inputs = False  # bfloat16 would round id columns above 256

    def validate_sizes(self, sizes: Mapping[str, int]) -> None:
        """Raises `ValueError` unless the width in `sizes` exceeds `ID_WIDTH`."""
        if sizes.get("width", ID_WIDTH + 1) <= ID_WIDTH:
            requirement = f"width must exceed the {ID_WIDTH} columns of the token id"
            raise make_error(self, requirement, f"width={sizes['width']}")

    def build(self) -> None:
        """Creates the attention logits' coefficients for the cosine and for an exact match."""
        initializer = keras.initializers.Constant([8.0, 3.0])
        self.logit_scales = self.add_weight(
            (2,), initializer, name="logit_scales", dtype="float32", autocast=False
        )

    def call(self, a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Computes the features of each token of `a`.

        Args:
            a: Token vectors followed by token ids, (batch, a_length, k + ID_WIDTH).
            b: The same for the other text, (batch, b_length, k + ID_WIDTH).
            a_mask: The padding mask of `a`, (batch, a_length).
            b_mask: The padding mask of `b`, (batch, b_length).

        Returns:
            The features, (batch, a_length, 3k + 11), and the attention weights,
            (batch, a_length, b_length).
        """
        a, b = ops.cast(a, "float32"), ops.cast(b, "float32")
        a_ids, b_ids = a[:, :, None, -ID_WIDTH:], b[:, None, :, -ID_WIDTH:]
        a, b = a[..., :-ID_WIDTH], b[..., :-ID_WIDTH]
        pair_mask = ops.logical_and(a_mask[:, :, None], b_mask[:, None, :])
        is_equal = ops.logical_and(a_ids[..., 0] == b_ids[..., 0], a_ids[..., 1] == b_ids[..., 1])
        matches = ops.cast(ops.logical_and(is_equal, pair_mask), a.dtype)
        cosines = ops.matmul(l2_normalize(a), ops.swapaxes(l2_normalize(b), 1, 2))
        logits = self.logit_scales[0] * cosines + self.logit_scales[1] * matches
        attention = masked_softmax(logits, pair_mask)

        def compute_expectation(pairwise: Tensor) -> Tensor:
            return ops.sum(attention * pairwise, axis=2)

        has_match = ops.max(matches, axis=2)
        left_inversions, right_inversions = _count_inversions(
            ops.stop_gradient(cosines), matches, pair_mask
        )
        # A pivot has inversions on both sides, as "to" has in "A to B" and "B to A".
        is_pivot = ops.minimum(ops.minimum(left_inversions, right_inversions), 1)
        b_positions = compute_expectation(_compute_relative_positions(b_mask)[:, None, :])
        order_features = [
            *(
                compute_expectation(shift_diagonal(pairwise))
                for pairwise in (matches, attention)
                for shift_diagonal in (_shift_diagonal_forward, shift_diagonal_backward)
            ),
            3 * ops.abs(b_positions - _compute_relative_positions(a_mask)),
            ops.log(1 + left_inversions),
            ops.log(1 + right_inversions),
            2 * is_pivot,
        ]
        match_features = [compute_expectation(cosines), compute_expectation(matches), has_match]
        scalars = ops.stack([*match_features, *order_features], axis=-1)
        difference = a - ops.matmul(attention, b)
        gated_a = a * (1 - has_match + is_pivot)[..., None]
        features = ops.concatenate([difference, ops.abs(difference), gated_a, scalars], axis=-1)
        features = apply_mask(features, a_mask)
        return ops.cast(features, self.compute_dtype), ops.cast(attention, self.compute_dtype)


def _count_inversions(cosines: Tensor, matches: Tensor, pair_mask: Tensor) -> tuple[Tensor, Tensor]:
    """Returns soft counts of each token's order inversions with earlier and later tokens of A."""
    alignment = masked_softmax(20 * (cosines + matches), pair_mask)
    confidence = ops.clip(5 * ops.sum(alignment * cosines, axis=2) - 2.5, 0, 1)
    alignment = alignment * ops.maximum(confidence, ops.max(matches, axis=2))[..., None]
    suffix_sums = ops.sum(alignment, axis=2, keepdims=True) - ops.cumsum(alignment, axis=2)
    # [i, k]: the probability that token i aligns to a later position in B than token k does
    inversions = ops.matmul(suffix_sums, ops.swapaxes(alignment, 1, 2))
    positions = ops.cumsum(ops.ones_like(confidence[:1]), axis=1)
    is_earlier = positions[:, :, None] < positions[:, None, :]
    inversions = inversions * ops.cast(is_earlier, alignment.dtype)
    return ops.sum(inversions, axis=1), ops.sum(inversions, axis=2)


def _compute_relative_positions(mask: Tensor) -> Tensor:
    """Returns each token's 1-based position divided by its sequence's length."""
    indicators = ops.cast(mask, "float32")
    positions = ops.cumsum(indicators, axis=1)
    return positions / ops.maximum(ops.sum(indicators, axis=1, keepdims=True), 1)


def _shift_diagonal_forward(pairwise: Tensor) -> Tensor:
    """Returns the tensor whose [n, i, j] is `pairwise[n, i - 1, j - 1]`, zero-padded."""
    return ops.pad(pairwise[:, :-1, :-1], [(0, 0), (1, 0), (1, 0)])
