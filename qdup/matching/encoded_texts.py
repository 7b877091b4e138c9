"""Encoded texts, and the rules that override a model's score for a pair of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qdup.matching.preprocessing.literals import has_literal_conflict
from qdup.matching.store import EmbeddingStore

OVERRIDE_LOGIT = 40.0  # its sigmoid rounds to exactly 1 in float64
MAX_MODEL_LOGIT = 12.0


class EncodedTexts(NamedTuple):
    """Preprocessed texts with their embeddings. Each array has one entry per text.

    Attributes:
        texts: The texts.
        vectors: (texts, hidden_size), the L2-normalized sentence embeddings, as float16.
        lengths: The number of stored vectors: one per token, plus one for the sentence.
        row_ids: The text's row in `store`.
        store: The store that contains the token vectors.
        is_long: Whether the text is longer than the passage whose tokens the head compares.
        unknown_characters: The text's out-of-vocabulary characters, as a string.
        is_unsupported: Whether those characters are at least a third of the text.
    """

    texts: Sequence[str]
    vectors: np.ndarray
    lengths: np.ndarray
    row_ids: np.ndarray
    store: EmbeddingStore
    is_long: np.ndarray
    unknown_characters: np.ndarray
    is_unsupported: np.ndarray

    def load_token_vectors(self, text_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Reads a batch from the store.

        Args:
            text_indices: (batch,), indices into `texts`.

        Returns:
            The zero-padded vectors, (batch, max_length, features), and their mask,
            (batch, max_length), which is False at padding.
        """
        blobs = self.store.read_token_vectors(self.row_ids[text_indices].tolist())
        lengths, max_byte_count = self.lengths[text_indices], max(map(len, blobs))
        buffer = b"".join([blob.ljust(max_byte_count, b"\0") for blob in blobs])
        token_vectors = np.frombuffer(buffer, np.float16).reshape(len(blobs), lengths.max(), -1)
        return token_vectors.astype(np.float32), np.arange(lengths.max()) < lengths[:, None]


def apply_score_overrides(
    encoded_a: EncodedTexts, encoded_b: EncodedTexts, pair_indices: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """Replaces a model's logit where the texts alone determine the label.

    Args:
        encoded_a: The first texts.
        encoded_b: The second texts.
        pair_indices: (pairs, 2), indices into `encoded_a` and `encoded_b`.
        logits: (pairs,), the model's logits.

    Returns:
        `-OVERRIDE_LOGIT` if a text is empty, or the texts differ in a literal or in their
        out-of-vocabulary characters; else `OVERRIDE_LOGIT` if they are equal; else `logits`,
        clipped to ±`MAX_MODEL_LOGIT`.
    """
    indices_a, indices_b = pair_indices.T
    texts_a = np.array(encoded_a.texts, object)[indices_a]
    texts_b = np.array(encoded_b.texts, object)[indices_b]
    unknown_a = encoded_a.unknown_characters[indices_a]
    unknown_b = encoded_b.unknown_characters[indices_b]
    is_unsupported = encoded_a.is_unsupported[indices_a] | encoded_b.is_unsupported[indices_b]
    both_have_unknown = (unknown_a != "") & (unknown_b != "")
    unknown_conflicts = (unknown_a != unknown_b) & (both_have_unknown | is_unsupported)
    literal_conflicts = np.array([*map(has_literal_conflict, texts_a, texts_b, strict=True)], bool)
    is_different = unknown_conflicts | literal_conflicts | (texts_a == "") | (texts_b == "")
    return np.select(
        [is_different, texts_a == texts_b],
        [-OVERRIDE_LOGIT, OVERRIDE_LOGIT],
        logits.clip(-MAX_MODEL_LOGIT, MAX_MODEL_LOGIT),
    )
