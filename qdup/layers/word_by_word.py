"""Attention over the first question, for each word of the second (Tung and Xu, section 3.3)."""

import keras
from keras import ops

from qdup.layers.attention import Attention, compute_attention
from qdup.layers.masking import Tensor
from qdup.layers.scan import scan_sequence
from qdup.layers.validation import TensorSpec, make_mask_spec
from qdup.layers.weights import Weights


@keras.saving.register_keras_serializable(package="qdup")
class WordByWordAttention(Attention):
    """Recurrent additive attention over Y, with one query for each h_t.

    M_t = tanh(W^y Y + (W^h h_t + W^r r_{t-1}) ⊗ e_L)
    alpha_t = softmax(wᵀ M_t)
    r_t = Y alpha_tᵀ + tanh(W^t r_{t-1})
    """

    input_specs = (
        TensorSpec("y", ("batch", "y_length", "width")),
        TensorSpec("h", ("batch", "h_length", "width")),
        make_mask_spec("y_mask", "y_length"),
        make_mask_spec("h_mask", "h_length"),
    )
    output_masks = (None, "h_length")

    def build(self, y_shape: tuple[int, ...]) -> None:
        """Creates the weights of `Attention`, then W^r and W^t, for an input of `y_shape`."""
        super().build(y_shape)
        k = y_shape[-1]
        self.w_r = self.add_weight(shape=(k, k), initializer="glorot_uniform", name="w_r")
        self.w_t = self.add_weight(shape=(k, k), initializer="glorot_uniform", name="w_t")

    def call(  # type: ignore[override]
        self, y: Tensor, h: Tensor, y_mask: Tensor, h_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Runs the recurrence over `h`.

        Args:
            y: The first LSTM's outputs, (batch, y_length, k).
            h: The second LSTM's outputs, (batch, h_length, k).
            y_mask: The padding mask of `y`, (batch, y_length).
            h_mask: The padding mask of `h`, (batch, h_length).

        Returns:
            r at the last unmasked step, (batch, k), and every alpha_t, (batch, h_length, y_length).
        """
        keys, queries = ops.matmul(y, self.w_y), ops.matmul(h, self.w_h)

        w_r, w_t, w = map(ops.convert_to_tensor, (self.w_r, self.w_t, self.w))  # read once

        def compute_step(query: Tensor, r: Tensor) -> tuple[Tensor, Tensor]:
            context, alpha = compute_attention(y, keys, query + ops.matmul(r, w_r), w, y_mask)
            return alpha, context + ops.tanh(ops.matmul(r, w_t))

        alphas, r = scan_sequence(compute_step, queries, h_mask, ops.zeros_like(y[:, 0]))
        return r, alphas

    def alignments(self, outputs: tuple[Tensor, ...], *arguments: Tensor) -> list[Weights]:
        """Returns the attention weights in the `outputs` of a call with `arguments`."""
        (_, alphas), (*_, y_mask, h_mask) = outputs, arguments
        return [Weights(alphas, y_mask, h_mask)]
