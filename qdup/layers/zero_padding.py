"""Zeroes the padding positions of a sequence."""

import keras

from qdup.layers.masking import Tensor, apply_mask
from qdup.layers.validation import SEQUENCE_SPECS, ValidatedLayer


@keras.saving.register_keras_serializable(package="qdup")
class ZeroPadding(ValidatedLayer):
    """Zeroes padding, so that a convolution's output doesn't depend on the padded length."""

    input_specs = SEQUENCE_SPECS
    output_masks = ("length",)

    def call(self, words: Tensor, mask: Tensor) -> Tensor:
        """Returns `words`, (batch, length, width), with zeros where `mask` is False."""
        return apply_mask(words, mask)
