"""Hashed character n-grams, and a count sketch that reduces their TF-IDF to a dense vector.

Hashing needs no vocabulary, so a text that is added later needs no refit. The sketch preserves
cosines up to a standard deviation of `SKETCH_DIMENSION ** -0.5`.
"""

import re
from collections.abc import Sequence

import numpy as np

NGRAM_LENGTHS = 3, 4, 5  # in UTF-8 bytes
BUCKET_BITS = 18
BUCKET_COUNT = 1 << BUCKET_BITS
SKETCH_DIMENSION = 640
MAX_CHARACTERS = 4000
SUBJECT_REPEAT_COUNT = 3  # a subject's n-grams count this many times
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: 2 ** 64 / the golden ratio
WORD = re.compile(r"\w+")


def count_ngrams(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts the n-grams of each text's words, ignoring case and punctuation.

    Args:
        texts: At least one preprocessed text.

    Returns:
        A sparse count matrix as three arrays: the text indices, the buckets and the counts.
    """
    documents = [*map(_serialize_words, texts)]
    codes = np.frombuffer(b"".join(documents), np.uint8).astype(np.uint64)
    text_indices = np.repeat(np.arange(len(texts)), [*map(len, documents)])
    ngrams, keys = codes, []
    for length in range(2, max(NGRAM_LENGTHS) + 1):
        ngrams = ngrams[:-1] << np.uint64(8) | codes[length - 1 :]
        if length in NGRAM_LENGTHS:
            start_indices, end_indices = text_indices[: len(ngrams)], text_indices[length - 1 :]
            buckets = (ngrams * HASH_MULTIPLIER >> np.uint64(64 - BUCKET_BITS)).astype(int)
            keys.append((start_indices * BUCKET_COUNT + buckets)[start_indices == end_indices])
    unique_keys, counts = np.unique(np.concat(keys), return_counts=True)
    return *np.divmod(unique_keys, BUCKET_COUNT), counts


def sketch_texts(texts: Sequence[str], idf: np.ndarray) -> np.ndarray:
    """Computes lexical vectors.

    Args:
        texts: At least one preprocessed text.
        idf: (`BUCKET_COUNT`,), each bucket's inverse document frequency.

    Returns:
        (texts, `SKETCH_DIMENSION`), not normalized.
    """
    text_indices, buckets, counts = count_ngrams(texts)
    sign_bits, columns = np.divmod(buckets % (2 * SKETCH_DIMENSION), SKETCH_DIMENSION)
    weights = (1 + np.log(counts)) * idf[buckets] * (1 - 2 * sign_bits)
    sketches = np.bincount(
        text_indices * SKETCH_DIMENSION + columns, weights, len(texts) * SKETCH_DIMENSION
    )
    return sketches.reshape(len(texts), SKETCH_DIMENSION).astype(np.float32)


def _serialize_words(text: str) -> bytes:
    subject, line_break, body = text[:MAX_CHARACTERS].lower().partition("\n")
    words = WORD.findall(subject) * (SUBJECT_REPEAT_COUNT if line_break else 1) + WORD.findall(body)
    return f" {' '.join(words)} ".encode()
