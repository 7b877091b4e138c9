"""The soft alignment of decomposable attention (Tung and Xu, section 3.4)."""

import keras
from keras import ops

from qdup.layers.masking import Tensor, masked_softmax
from qdup.layers.validation import TensorSpec, ValidatedLayer, make_mask_spec
from qdup.layers.weights import Weights


@keras.saving.register_keras_serializable(package="qdup")
class SoftAlign(ValidatedLayer):
    """Dot-product cross-attention in both directions, from one score matrix.

    E = F(A) F(B)ᵀ
    beta = softmax(E) B
    alpha = softmax(Eᵀ) A
    """

    input_specs = (
        TensorSpec("f_a", ("batch", "a_length", "f_width")),
        TensorSpec("f_b", ("batch", "b_length", "f_width")),
        TensorSpec("a", ("batch", "a_length", "a_width")),
        TensorSpec("b", ("batch", "b_length", "b_width")),
        make_mask_spec("a_mask", "a_length"),
        make_mask_spec("b_mask", "b_length"),
    )
    output_masks = ("a_length", "b_length", "a_length", "b_length")

    def call(
        self, f_a: Tensor, f_b: Tensor, a: Tensor, b: Tensor, a_mask: Tensor, b_mask: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Aligns each sequence with the other.

        Args:
            f_a: F(A), (batch, a_length, f_width).
            f_b: F(B), (batch, b_length, f_width).
            a: A, (batch, a_length, a_width).
            b: B, (batch, b_length, b_width).
            a_mask: The padding mask of `a`, (batch, a_length).
            b_mask: The padding mask of `b`, (batch, b_length).

        Returns:
            beta, (batch, a_length, b_width); alpha, (batch, b_length, a_width); softmax(E),
            (batch, a_length, b_length); and softmax(Eᵀ), (batch, b_length, a_length).
        """
        e = ops.einsum("nik,njk->nij", f_a, f_b)
        a_to_b = masked_softmax(e, b_mask[:, None, :])
        b_to_a = masked_softmax(ops.swapaxes(e, 1, 2), a_mask[:, None, :])
        return ops.matmul(a_to_b, b), ops.matmul(b_to_a, a), a_to_b, b_to_a

    def alignments(self, outputs: tuple[Tensor, ...], *arguments: Tensor) -> list[Weights]:
        """Returns both attention matrices in the `outputs` of a call with `arguments`."""
        (*_, a_to_b, b_to_a), (*_, a_mask, b_mask) = outputs, arguments
        return [Weights(a_to_b, b_mask, a_mask), Weights(b_to_a, a_mask, b_mask)]
