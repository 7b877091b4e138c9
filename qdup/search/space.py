"""The vector space of hybrid retrieval: whitened sentence vectors beside lexical vectors.

The inner product of two search vectors is their fused similarity,

    (1 - lexical_weight) * whitened cosine + lexical_weight * lexical cosine

so one vector index serves both, and can be updated row by row.

An encoder spreads the texts of a field that it was trained on over the whole sphere, and crowds
those of another field around their mean. Whitening and the lexical cosine raise recall in the
second case and lower it in the first, so both are scaled by the collection's mean pairwise cosine.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from qdup.matching.encoder import normalize_rows
from qdup.search.lexical import BUCKET_COUNT, SKETCH_DIMENSION, count_ngrams, sketch_texts

MAX_SAMPLE_SIZE = 20_000
CHUNK_SIZE = 1024  # texts
SHRINKAGE_COUNT = 200  # pseudo-count: the correction for n texts is scaled by n / (n + 200)
ANISOTROPY_RANGE = 0.06, 0.14  # the mean cosines at which the correction starts and is complete
MAX_WHITENING_EXPONENT = 0.4
MAX_LEXICAL_WEIGHT = 0.4


class SearchSpace(NamedTuple):
    """The statistics of a collection that retrieval uses. They contain no text.

    Attributes:
        mean: (hidden_size,), which is subtracted from each sentence vector.
        whitening: (hidden_size, hidden_size), which then multiplies it.
        idf: Each n-gram bucket's inverse document frequency. Empty if `lexical_weight` is 0.
        lexical_weight: A scalar, the lexical cosine's share of the fused similarity.
    """

    mean: np.ndarray
    whitening: np.ndarray
    idf: np.ndarray
    lexical_weight: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, texts: Sequence[str], anisotropy_offset: float = 0) -> Self:
        """Estimates the statistics from an evenly spaced sample.

        Args:
            vectors: (texts, hidden_size), L2-normalized sentence vectors.
            texts: The preprocessed texts. There may be none.
            anisotropy_offset: The encoder's shift of `ANISOTROPY_RANGE`.

        Returns:
            The space. Its fused similarity is the plain cosine if the collection is isotropic.
        """
        stride = len(texts) // MAX_SAMPLE_SIZE + 1
        vectors, texts = vectors[::stride].astype(np.float32), texts[::stride]
        count, dimension = vectors.shape
        mean = vectors.sum(axis=0) / max(count, 1)
        anisotropy = (count * (mean @ mean) - 1) / max(count - 1, 1)  # the mean pairwise cosine
        strength = np.interp(
            anisotropy - anisotropy_offset, ANISOTROPY_RANGE, (0, count / (count + SHRINKAGE_COUNT))
        )
        if not strength:
            identity = np.eye(dimension, dtype=np.float32)
            return cls(0 * mean, identity, np.empty(0, np.float32), np.zeros((), np.float32))

        centred = vectors - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / count)
        relative_variances = variances / max(variances.mean(), 1e-9)
        scales = (1 + relative_variances) ** (-strength * MAX_WHITENING_EXPONENT)
        document_counts = sum(
            np.bincount(count_ngrams(texts[start : start + CHUNK_SIZE])[1], minlength=BUCKET_COUNT)
            for start in range(0, count, CHUNK_SIZE)
        )
        idf = 1 + np.log((1 + count) / (1 + document_counts))
        arrays = strength * mean, axes * scales, idf, strength * MAX_LEXICAL_WEIGHT
        return cls(*(np.asarray(array, np.float32) for array in arrays))

    @property
    def dimension(self) -> int:
        """The length of a search vector."""
        return len(self.mean) + (SKETCH_DIMENSION if self.lexical_weight else 0)

    def transform(
        self, vectors: np.ndarray, texts: Sequence[str], dtype: type[np.floating] = np.float32
    ) -> np.ndarray:
        """Computes search vectors. Each row is independent of the others.

        Args:
            vectors: (texts, hidden_size), L2-normalized sentence vectors.
            texts: The preprocessed texts.
            dtype: The result's type.

        Returns:
            (texts, `dimension`), L2-normalized.
        """
        if not self.lexical_weight:
            return vectors.astype(dtype, copy=False)
        search_vectors = np.empty((len(texts), self.dimension), dtype)
        for start in range(0, len(texts), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            dense = normalize_rows((vectors[chunk] - self.mean) @ self.whitening)
            lexical = normalize_rows(sketch_texts(texts[chunk], self.idf))
            parts = np.sqrt(1 - self.lexical_weight) * dense, np.sqrt(self.lexical_weight) * lexical
            search_vectors[chunk] = normalize_rows(np.hstack(parts))
        return search_vectors
