"""Pseudo-random word vectors, seeded by each word's hash and so reproducible across processes."""

from collections.abc import Collection, Sequence

import numpy as np

from qdup.data.text_encoding import sample_unit_vectors
from qdup.io.serialization import Arrays


class RandomVectors:
    """Random initial vectors, for training without pretrained ones.

    They have unit norm. At GloVe's norm, the initial values would dominate the updates from a small
    corpus.

    Args:
        arrays: Unused: this class is stateless.
    """

    def __init__(self, arrays: Arrays) -> None:
        pass

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns the vectors of `words`, (len(words), GLOVE_WIDTH), as float32."""
        return sample_unit_vectors(words)

    def to_arrays(self, excluded_words: Collection[str] = ()) -> Arrays:
        """Returns an empty state, for any `excluded_words`."""
        return {}
