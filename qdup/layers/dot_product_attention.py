"""Multi-head attention (Vaswani et al. 2017, section 3.2), without its four linear projections."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from qdup.layers.masking import Tensor
from qdup.layers.validation import (
    TensorSpec,
    ValidatedLayer,
    make_error,
    make_mask_spec,
    validate_integer,
)


@keras.saving.register_keras_serializable(package="qdup")
class ScaledDotProductAttention(ValidatedLayer):
    """Computes softmax(Q Kᵀ / √d) V for each head, and concatenates the heads.

    Args:
        head_count: The number of attention heads. It must divide the inputs' width.
        **kwargs: Arguments of `keras.Layer`.
    """

    input_specs = (
        TensorSpec("q", ("batch", "query_length", "width")),
        TensorSpec("k", ("batch", "key_length", "width")),
        TensorSpec("v", ("batch", "key_length", "width")),
        make_mask_spec("mask", "key_length"),
    )
    output_masks = ("query_length",)

    def __init__(self, head_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.head_count = validate_integer(self, "head_count", head_count)

    def validate_sizes(self, sizes: Mapping[str, int]) -> None:
        """Raises `ValueError` unless the width in `sizes` is a multiple of `head_count`."""
        if (width := sizes.get("width")) is None or width % self.head_count:
            requirement = f"width must be a static multiple of head_count={self.head_count}"
            raise make_error(self, requirement, f"width={width}")

    def call(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        """Attends from each query over the keys.

        Args:
            q: The queries, (batch, query_length, width).
            k: The keys, (batch, key_length, width).
            v: The values, (batch, key_length, width).
            mask: The padding mask of `k` and `v`, (batch, key_length).

        Returns:
            The attention output, (batch, query_length, width).
        """
        batch_size, width = ops.shape(q)[0], q.shape[-1]
        d = width // self.head_count
        q, k, v = (  # (batch, head_count, length, d)
            ops.swapaxes(ops.reshape(tensor, (batch_size, -1, self.head_count, d)), 1, 2)
            for tensor in (q, k, v)
        )
        attention_bias = (ops.cast(mask, q.dtype) - 1)[:, None, None, :] * 1e9
        weights = ops.softmax(ops.einsum("nhid,nhjd->nhij", q, k) * d**-0.5 + attention_bias)
        return ops.reshape(ops.swapaxes(ops.matmul(weights, v), 1, 2), (batch_size, -1, width))
