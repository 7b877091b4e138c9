"""A pretrained sentence encoder, with the token vectors that a head compares."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from qdup.errors import QdupError
from qdup.io.hub_files import ENCODER_FILES, fetch_model_files, verify_model_files
from qdup.matching.encoder_loading import load_encoder
from qdup.matching.onnx_runtime import map_in_parallel

# A token id is appended to its vector as two base-512 digits, which are exact in float16.
TOKEN_ID_DIGIT_COUNT, TOKEN_ID_BASE = 2, 512
PRODUCT_CHUNK_SIZE = 256  # pairs


class SentenceEncoder(Protocol):
    """What retrieval, the prior logit and topics need of an encoder."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the (texts, dimension) L2-normalized embeddings of one or more `texts`."""

    def extract_unknown_characters(self, text: str) -> str:
        """Returns the out-of-vocabulary characters of `text`; all if none is alphanumeric."""


class EncoderSpec(NamedTuple):
    """Identifies the exact encoder weights that a head was trained on.

    Attributes:
        name: The model's Hugging Face id.
        sha256: The checksum of its weights file.
        latin_only: Whether it tokenizes other scripts by character, so that it embeds all texts
            in such a script near each other.
    """

    name: str
    sha256: str
    latin_only: bool


class Encoder:
    """A `SentenceEncoder` that also outputs the token vectors on which a head was trained.

    Args:
        spec: The model to load.
        model_directory: A directory with the model's files. None downloads them.

    Raises:
        QdupError: If the files are unavailable or corrupt.
    """

    def __init__(
        self, spec: EncoderSpec, model_directory: str | os.PathLike[str] | None = None
    ) -> None:
        self.spec = spec
        self.session, self.tokenizer = load_encoder(
            spec.name, spec.sha256, spec.latin_only, lambda: _fetch_files(spec, model_directory)
        )

    def extract_unknown_characters(self, text: str) -> str:
        """Returns the out-of-vocabulary characters of `text`; all if none is alphanumeric."""
        return self.tokenizer.extract_unknown_characters(text)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the (texts, hidden_size) L2-normalized embeddings of one or more `texts`."""
        # A view would retain the token vectors.
        return restore_order(
            self.encode(texts, lambda batch: get_sentence_embeddings(batch).copy())
        )

    def encode[T](
        self, texts: Sequence[str], postprocess: Callable[[np.ndarray], T]
    ) -> Iterator[tuple[list[int], T]]:
        """Embeds texts in parallel batches of equal sequence length.

        Args:
            texts: Normalized, lowercased texts.
            postprocess: Is called in a worker thread with each batch's embeddings, of shape
                (batch, 1 + tokens, hidden_size + TOKEN_ID_DIGIT_COUNT). Position 0 is the
                L2-normalized sentence embedding. Each other position is a token's hidden state in
                the middle layer, which retains lexical identity, followed by its id.

        Returns:
            Each batch's indices into `texts`, and its result from `postprocess`.
        """

        def encode_batch(batch: dict[int, list[int]]) -> tuple[list[int], T]:
            token_ids = np.array([*batch.values()], np.int32)
            middle_states, last_states = self.session.run(None, {"ids": token_ids})
            batch_size, length, hidden_size = middle_states.shape
            embeddings = np.zeros(
                (batch_size, 1 + length, hidden_size + TOKEN_ID_DIGIT_COUNT), np.float32
            )
            embeddings[:, 0, :hidden_size] = normalize_rows(last_states.mean(axis=1))
            embeddings[:, 1:, :hidden_size] = middle_states
            embeddings[:, 1:, -2], embeddings[:, 1:, -1] = np.divmod(token_ids, TOKEN_ID_BASE)
            return list(batch), postprocess(embeddings)

        return map_in_parallel(encode_batch, self.tokenizer.batch_by_length(texts))


def get_sentence_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Returns a (batch, hidden_size) view of a batch of `embeddings` from `Encoder.encode`."""
    return embeddings[:, 0, :-TOKEN_ID_DIGIT_COUNT]


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Returns `vectors` with each non-zero row scaled to an L2 norm of 1."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def compute_products(
    vectors_a: np.ndarray, vectors_b: np.ndarray, pair_indices: np.ndarray
) -> np.ndarray:
    """Returns the float32 inner products of `vectors_a` and `vectors_b` at `pair_indices`."""
    products = np.empty(len(pair_indices), np.float32)
    for start in range(0, len(products), PRODUCT_CHUNK_SIZE):
        chunk = slice(start, start + PRODUCT_CHUNK_SIZE)
        indices_a, indices_b = pair_indices[chunk].T
        products[chunk] = np.vecdot(vectors_a[indices_a], vectors_b[indices_b], dtype=np.float32)
    return products


def restore_order(batches: Iterable[tuple[list[int], np.ndarray]]) -> np.ndarray:
    """Concatenates `batches` of (text indices, rows) in the order of the indices."""
    text_indices, rows = zip(*batches, strict=True)
    return np.concat(rows)[np.argsort(np.concat(text_indices))]


def _fetch_files(spec: EncoderSpec, model_directory: str | os.PathLike[str] | None) -> list[Path]:
    location = (
        spec.name if model_directory is None else str(Path(model_directory).expanduser().absolute())
    )
    paths = fetch_model_files(location, ENCODER_FILES, "--encoder ")
    if verify_model_files(spec.name, paths)[0] != spec.sha256:
        raise QdupError(
            f"{paths[0]}: is corrupt, or is not {spec.name}'s; delete it and refetch it"
        )
    return paths
