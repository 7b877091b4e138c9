"""Exact-match and cosine-similarity features between the words of two questions."""

import keras
from keras import ops

from qdup.layers.masking import Tensor, l2_normalize
from qdup.layers.validation import TensorSpec, ValidatedLayer, make_mask_spec

MATCH_THRESHOLD = 0.9999  # an upper bound on the cosine of two different words' vectors
MIN_IDENTICAL_COSINE = 0.9  # equal hashes with a lower cosine are a collision


@keras.saving.register_keras_serializable(package="qdup")
class MatchFeatures(ValidatedLayer):
    """Appends to each word of A an exact-match indicator and its maximum cosine with B's words.

    Both features generalise to rare words, whose vectors receive few or no training updates.
    """

    input_specs = (
        TensorSpec("a", ("batch", "a_length", "width")),
        TensorSpec("b", ("batch", "b_length", "width")),
        make_mask_spec("b_mask", "b_length"),
    )
    output_masks = ("a_length",)
    autocasts_inputs = False

    def call(self, a: Tensor, b: Tensor, b_mask: Tensor) -> Tensor:
        """Appends the features.

        Args:
            a: The word vectors to extend, (batch, a_length, width).
            b: The other question's word vectors, (batch, b_length, width).
            b_mask: The padding mask of `b`, (batch, b_length).

        Returns:
            `a` and its two features, (batch, a_length, width + 2).
        """
        queries, keys = (ops.cast(ops.stop_gradient(words), "float32") for words in (a, b))
        is_identical = ops.equal(
            _hash_vectors(queries)[:, :, None], _hash_vectors(keys)[:, None, :]
        )
        queries, keys = l2_normalize(queries), l2_normalize(keys)

        # A matrix product may run in TF32 or bfloat16, whose error exceeds 1 - MATCH_THRESHOLD. It
        # therefore only selects a candidate, and an identical vector has the highest priority.
        cosines = ops.einsum("nik,njk->nij", queries, keys)  # (batch, a_length, b_length)
        is_identical = ops.logical_and(is_identical, cosines > MIN_IDENTICAL_COSINE)
        priorities = ops.where(b_mask[:, None, :], ops.where(is_identical, 2.0, cosines), -2.0)
        nearest_keys = _gather_vectors(keys, ops.argmax(priorities, axis=2))

        max_cosine = ops.sum(queries * nearest_keys, axis=2, keepdims=True)  # exact in float32
        max_cosine = ops.where(ops.any(b_mask, axis=1)[:, None, None], ops.relu(max_cosine), 0.0)
        features = a, max_cosine > MATCH_THRESHOLD, max_cosine
        return ops.concatenate([ops.cast(tensor, self.compute_dtype) for tensor in features], -1)


def _hash_vectors(vectors: Tensor) -> Tensor:
    """Hashes the bits of each float32 vector. Integer sums don't depend on the order of terms."""
    bits = ops.view(vectors, "int32")
    odd_multipliers = 2 * ops.arange(ops.shape(vectors)[-1], dtype="int32") + 1
    return ops.sum(bits * odd_multipliers, axis=-1)


def _gather_vectors(vectors: Tensor, indices: Tensor) -> Tensor:
    """Returns `vectors[n, indices[n, i]]`. `take_along_axis` would compute an index per element."""
    batch_size, length, width = ops.shape(vectors)
    offsets = ops.arange(batch_size, dtype="int32")[:, None] * length
    return ops.take(ops.reshape(vectors, (-1, width)), indices + offsets, axis=0)
