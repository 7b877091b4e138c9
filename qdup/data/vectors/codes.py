"""Word hash codes, for a model that only tests words for equality."""

from collections.abc import Collection, Sequence

import numpy as np

from qdup.data.text_encoding import hash_words
from qdup.io.serialization import Arrays


class WordCodes:
    """Maps a word to a 24-bit hash of its case-folded form.

    Args:
        arrays: Unused: this class is stateless.
    """

    def __init__(self, arrays: Arrays) -> None:
        pass

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns the hash codes of `words`, (len(words), 1), as float32."""
        return hash_words(words)

    def to_arrays(self, excluded_words: Collection[str] = ()) -> Arrays:
        """Returns an empty state, for any `excluded_words`."""
        return {}
