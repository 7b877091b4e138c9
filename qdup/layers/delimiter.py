"""The delimiter token between premise and hypothesis (Rocktäschel et al.)."""

import keras
from keras import ops

from qdup.layers.masking import Tensor
from qdup.layers.validation import SEQUENCE_SPECS, ValidatedLayer


@keras.saving.register_keras_serializable(package="qdup")
class Delimiter(ValidatedLayer):
    """Prepends a trainable delimiter embedding to a sequence."""

    input_specs = SEQUENCE_SPECS
    output_masks = (1,)

    def build(self, words_shape: tuple[int, ...]) -> None:
        """Creates the embedding for an input of `words_shape`."""
        (width,) = self.fix_axes("width", words=words_shape)
        self.embedding = self.add_weight(shape=(width,), initializer="uniform", name="embedding")

    def call(self, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Prepends the delimiter.

        Args:
            words: The word vectors, (batch, length, width).
            mask: Their padding mask, (batch, length).

        Returns:
            The vectors, (batch, 1 + length, width), and their mask, (batch, 1 + length).
        """
        delimiter = ops.zeros_like(words[:, :1]) + self.embedding
        delimiter_mask = ops.ones_like(mask[:, :1])
        return (
            ops.concatenate([delimiter, words], axis=1),
            ops.concatenate([delimiter_mask, mask], axis=1),
        )
