"""Attention over the first question, with one query for the second (Tung and Xu, section 3.3)."""

from collections.abc import Sequence

import keras
from keras import ops

from qdup.layers.masking import Tensor, compute_weighted_sum, masked_softmax
from qdup.layers.validation import TensorSpec, ValidatedLayer, make_mask_spec
from qdup.layers.weights import Weights


@keras.saving.register_keras_serializable(package="qdup")
class Attention(ValidatedLayer):
    """Additive attention over Y, with h_N as the query.

    M = tanh(W^y Y + W^h h_N ⊗ e_L)
    alpha = softmax(wᵀ M)
    r = Y alphaᵀ
    """

    input_specs: Sequence[TensorSpec] = (
        TensorSpec("y", ("batch", "length", "width")),
        TensorSpec("h_n", ("batch", "width")),
        make_mask_spec("y_mask", "length"),
    )

    def build(self, y_shape: tuple[int, ...]) -> None:
        """Creates W^y, W^h and w for an input of `y_shape`."""
        (k,) = self.fix_axes("width", y=y_shape)
        self.w_y = self.add_weight(shape=(k, k), initializer="glorot_uniform", name="w_y")
        self.w_h = self.add_weight(shape=(k, k), initializer="glorot_uniform", name="w_h")
        self.w = self.add_weight(shape=(k, 1), initializer="glorot_uniform", name="w")

    def call(self, y: Tensor, h_n: Tensor, y_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Pools `y` by attention.

        Args:
            y: The first LSTM's outputs, (batch, length, k).
            h_n: The second LSTM's last output, (batch, k).
            y_mask: The padding mask of `y`, (batch, length).

        Returns:
            r, (batch, k), and alpha, (batch, length).
        """
        keys, query = ops.matmul(y, self.w_y), ops.matmul(h_n, self.w_h)
        return compute_attention(y, keys, query, self.w, y_mask)

    def alignments(self, outputs: tuple[Tensor, ...], *arguments: Tensor) -> list[Weights]:
        """Returns the attention weights in the `outputs` of a call with `arguments`."""
        (_, alpha), (*_, y_mask) = outputs, arguments
        return [Weights(alpha, y_mask)]


def compute_attention(
    values: Tensor, keys: Tensor, query: Tensor, w: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """Computes additive attention: alpha = softmax(wᵀ tanh(keys + query)).

    Args:
        values: The vectors to pool, (batch, length, width).
        keys: The projected keys, (batch, length, k).
        query: The projected query, (batch, k).
        w: The scoring vector, (k, 1).
        mask: The padding mask of `values`, (batch, length).

    Returns:
        The sum of `values` weighted by alpha, (batch, width), and alpha, (batch, length).
    """
    m = ops.tanh(keys + ops.expand_dims(query, 1))  # (batch, length, k)
    alpha = masked_softmax(ops.einsum("nlk,k->nl", m, w[:, 0]), mask)
    return compute_weighted_sum(values, alpha), alpha
