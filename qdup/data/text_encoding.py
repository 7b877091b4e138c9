"""Splits texts into tokens, and computes the vectors of tokens that have no trained embedding.

An exported model contains a verbatim copy of this file, so it must not import from qdup.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from tokenizers import Tokenizer

MAX_CHARACTERS = 20_000  # per text; bounds NLTK's running time
EMPTY_TOKEN = ""  # the only token of a blank text: cuDNN rejects a fully masked sequence
# A fast path that bypasses NLTK's twenty substitutions: alphanumeric words, an optional final
# "?" or ".", and none of the contractions that NLTK splits.
SIMPLE_TEXT_PATTERN = re.compile(
    r"(?i)(?!.*(?:cannot|gimme|gonna|gotta|lemme|wanna))([a-z0-9 ]+)([?.]?)", re.ASCII
)
TOKENIZER_BATCH_SIZE = 1024
GLOVE_WIDTH = 300
GLOVE_NORM = 6.0


def truncate_text(text: str) -> str:
    """Returns at most `MAX_CHARACTERS` of `text`, with one space between words."""
    return " ".join(text.split())[:MAX_CHARACTERS]


def split_words(texts: Sequence[str]) -> Iterator[list[str]]:
    """Yields the case-sensitive Treebank tokens of each of `texts`."""
    from nltk.tokenize import NLTKWordTokenizer  # a slow import, unnecessary on a cache hit

    tokenizer = NLTKWordTokenizer()
    for text in texts:
        match = SIMPLE_TEXT_PATTERN.fullmatch(text)
        yield [*match[1].split(), *match[2]] if match else tokenizer.tokenize(text)


class WordPieces:
    """A pretrained model's subword tokenizer and token embeddings.

    Args:
        arrays: "tokenizer", the bytes of tokenizer.json, and "pieces", the embedding matrix.
    """

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.config = json.loads(arrays["tokenizer"].tobytes())
        self.tokenizer = Tokenizer.from_str(json.dumps(self.config)).compile()

    def encode_batch(self, texts: Sequence[Any], **kwargs: bool) -> list[list[int]]:
        """Returns the unpadded, untruncated ids of `texts`. `kwargs` are for the tokenizer."""
        encodings = self.tokenizer.encode_batch(
            list(texts), padding=None, truncation=None, **kwargs
        )
        return [encoding.ids for encoding in encodings]

    def split_texts(self, texts: Sequence[str]) -> Iterator[list[Any]]:
        """Yields the subword tokens of each of `texts`."""
        for start in range(0, len(texts), TOKENIZER_BATCH_SIZE):
            batch = texts[start : start + TOKENIZER_BATCH_SIZE]
            # The tokenizer rejects lone surrogates.
            valid_texts = [text.encode(errors="replace").decode() for text in batch]
            # `encode_special_tokens` makes a literal "[SEP]" in a text ordinary characters.
            for ids in self.encode_batch(
                valid_texts, add_special_tokens=False, encode_special_tokens=True
            ):
                yield list(map(self.tokenizer.id_to_token, ids))

    def lookup_pieces(self, pieces: Sequence[str]) -> np.ndarray:
        """Returns the embeddings of `pieces`. An unknown one, such as padding, has zeros."""
        optional_ids = map(self.tokenizer.token_to_id, pieces)
        ids = np.array([-1 if token_id is None else token_id for token_id in optional_ids], int)
        return np.where(ids[:, None] < 0, 0, self.arrays["pieces"][ids])

    def sum_pieces(self, words: Sequence[str]) -> np.ndarray:
        """Represents each word by the sum of its pieces' embeddings, scaled to `GLOVE_NORM`.

        Args:
            words: The words. One that has an unknown piece, or none, has a pseudo-random vector.

        Returns:
            (len(words), width), as float32.
        """
        from scipy.sparse import csr_array  # a slow import

        embeddings, model_config = self.arrays["pieces"], self.config["model"]
        unknown_token = model_config.get("unk_token") or ""
        unknown_id = model_config.get("unk_id", self.tokenizer.token_to_id(unknown_token))
        id_lists = self.encode_batch(words, add_special_tokens=False)
        id_lists = [[] if unknown_id in ids else ids for ids in id_lists]
        row_offsets = np.cumsum([0, *map(len, id_lists)])
        column_indices = np.fromiter(chain(*id_lists), np.int32)
        piece_counts = csr_array(
            (np.ones(len(column_indices), np.float32), column_indices, row_offsets),
            shape=(len(words), len(embeddings)),
        )
        vectors = piece_counts @ embeddings
        unknown_indices = np.flatnonzero(np.diff(row_offsets) == 0)
        unknown_words = [words[index] for index in unknown_indices.tolist()]
        vectors[unknown_indices] = sample_word_vectors(unknown_words, embeddings.shape[1])
        return scale_to_norm(vectors, GLOVE_NORM)


class WordTable:
    """Pretrained word vectors. An out-of-vocabulary word has a pseudo-random vector.

    Args:
        arrays: "words", the bytes of a JSON list; "matrix", their vectors; "uncased", whether
            lookups ignore case; and "uniform", the argument of `sample_word_vectors`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        words: list[str] = json.loads(arrays["words"].tobytes())
        self.word_indices = {word: index for index, word in enumerate(words)}
        self.matrix = arrays["matrix"]
        self.is_uncased, self.is_uniform = bool(arrays["uncased"]), bool(arrays["uniform"])

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns the vectors of `words`, (len(words), width), as float32."""
        indices, width = self.get_indices(words), self.matrix.shape[1]
        vectors = np.empty((len(words), width), np.float32)
        vectors[indices >= 0] = self.matrix[indices[indices >= 0]]
        unknown_words = [word for word, index in zip(words, indices, strict=True) if index < 0]
        vectors[indices < 0] = sample_word_vectors(unknown_words, width, uniform=self.is_uniform)
        return vectors

    def get_indices(self, words: Sequence[str]) -> np.ndarray:
        """Returns the row of each of `words` in `matrix`, or -1 if it has none."""
        keys = map(str.lower, words) if self.is_uncased else words
        return np.array([self.word_indices.get(key, -1) for key in keys], int)


def hash_words(words: Sequence[str]) -> np.ndarray:
    """Returns case-insensitive hashes of `words`, (len(words), 1): 24 bits are exact in float32."""
    codes = [zlib.crc32(word.casefold().encode(errors="replace")) >> 8 for word in words]
    return np.array(codes, np.float32).reshape(-1, 1)


def sample_unit_vectors(words: Sequence[str]) -> np.ndarray:
    """Returns a pseudo-random unit vector for each of `words`, (len(words), GLOVE_WIDTH)."""
    return scale_to_norm(sample_word_vectors(words, GLOVE_WIDTH), 1)


def sample_word_vectors(words: Sequence[str], width: int, *, uniform: bool = False) -> np.ndarray:
    """Samples the papers' initial vectors for out-of-vocabulary words.

    Args:
        words: The words. Each vector is seeded by its own word's hash alone.
        width: The width of a vector.
        uniform: Whether the distribution is uniform, instead of truncated normal.

    Returns:
        (len(words), width), as float32, with elements in [-0.05, 0.05].
    """
    vectors = np.empty((len(words), width), np.float32)
    rng = np.random.RandomState()  # its stream is the same in every NumPy release
    for vector, word in zip(vectors, words, strict=True):
        digest = hashlib.sha256(word.encode(errors="surrogatepass")).digest()
        rng.seed(np.frombuffer(digest, "<u4"))
        if uniform:
            vector[:] = rng.uniform(-0.05, 0.05, width)
        else:
            samples = rng.standard_normal(width + width // 4 + 16)
            vector[:] = 0.025 * samples[np.abs(samples) < 2][:width]  # rejection sampling
    return vectors


def scale_to_norm(vectors: np.ndarray, norm: float) -> np.ndarray:
    """Scales each row of `vectors` in place to an L2 norm of `norm`, and returns `vectors`."""
    vectors *= norm / np.sqrt(np.vecdot(vectors, vectors))[:, None].clip(min=1e-12)
    return vectors
