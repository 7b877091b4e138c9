"""Masked tensor operations that the layers share. A mask is True for a token, False for padding."""

from typing import Any

from keras import ops

type Tensor = Any  # a KerasTensor while a builder runs, otherwise a backend tensor


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Computes a softmax over the last axis that excludes padding.

    Args:
        scores: The logits.
        mask: A boolean tensor that broadcasts to the shape of `scores`.

    Returns:
        Weights with the shape of `scores`, exactly 0 where `mask` is False.
    """
    weights = ops.softmax(ops.where(mask, scores, ops.cast(-1e9, scores.dtype)))
    return weights * ops.cast(mask, weights.dtype)


def apply_mask(vectors: Tensor, mask: Tensor) -> Tensor:
    """Returns `vectors`, (..., width), with zeros where `mask`, (...), is False."""
    return vectors * ops.expand_dims(ops.cast(mask, vectors.dtype), -1)


def compute_weighted_sum(vectors: Tensor, weights: Tensor) -> Tensor:
    """Returns the sum over the length axis of `vectors`, (batch, length, width), by `weights`."""
    return ops.squeeze(ops.matmul(ops.expand_dims(weights, 1), vectors), 1)


def compute_masked_sum(vectors: Tensor, mask: Tensor) -> Tensor:
    """Returns the sum of `vectors`, (batch, length, width), over the tokens in `mask`."""
    return compute_weighted_sum(vectors, ops.cast(mask, vectors.dtype))


def compute_masked_max(vectors: Tensor, mask: Tensor) -> Tensor:
    """Returns the maximum of `vectors` over the tokens in `mask`, or 0 if there are none."""
    masked_vectors = ops.where(mask[..., None], vectors, ops.cast(-1e9, vectors.dtype))
    return apply_mask(ops.max(masked_vectors, axis=1), ops.any(mask, axis=1))


def compute_masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """Returns the mean of `vectors` over the tokens in `mask`, or 0 if there are none."""
    token_count = ops.sum(ops.cast(mask, vectors.dtype), axis=1, keepdims=True)
    return compute_masked_sum(vectors, mask) / ops.maximum(token_count, 1)


def l2_normalize(vectors: Tensor) -> Tensor:
    """Returns `vectors` scaled to unit norm along the last axis. A zero vector stays zero."""
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-9)


def shift_diagonal_backward(pairwise: Tensor) -> Tensor:
    """Returns the tensor whose [n, i, j] is `pairwise[n, i + 1, j + 1]`, zero-padded."""
    return ops.pad(pairwise[:, 1:, 1:], [(0, 0), (0, 1), (0, 1)])
