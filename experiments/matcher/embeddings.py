"""Embeds training texts with the matcher's encoder."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qdup.data.normalization import normalize_text
from qdup.data.tokens import Tokens
from qdup.matching.encoder import Encoder


def embed_sentences(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """Returns the (texts, hidden_size) L2-normalized embeddings of raw `texts` from `encoder`."""
    return encoder.embed_texts([*map(_normalize_and_lowercase, texts)])


def embed_pair_tokens(encoder: Encoder, pairs: pd.DataFrame) -> tuple[Tokens, np.ndarray]:
    """Precomputes contextual embeddings in the trainer's format.

    Args:
        encoder: The sentence encoder.
        pairs: A table with the columns `question1` and `question2`.

    Returns:
        The token ids and the float16 embedding table. Each position of each unique text has its
        own id, and so its own row in the table.
    """
    cells = pairs[["question1", "question2"]].map(_normalize_and_lowercase).to_numpy().ravel()
    cell_indices, unique_texts = pd.factorize(cells)
    texts, pair_indices = unique_texts.tolist(), cell_indices.reshape(-1, 2)
    lengths = np.array([1 + len(ids) for ids in encoder.tokenizer.tokenize_texts(texts)])
    offsets, table = lengths.cumsum() - lengths, np.empty(0, np.float16)
    for text_indices, embeddings in encoder.encode(texts, lambda batch: batch.astype(np.float16)):
        if not table.size:
            table = np.empty((lengths.sum(), embeddings.shape[2]), np.float16)
        table[offsets[text_indices, None] + np.arange(embeddings.shape[1])] = embeddings
    token_ids = np.arange(len(table), dtype=np.int32)
    return Tokens([], token_ids, offsets[pair_indices], lengths[pair_indices]), table


def _normalize_and_lowercase(text: str) -> str:
    return normalize_text(text).lower()
