"""Tokenises question pairs into a vocabulary and token ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from qdup.console import logger, track_progress
from qdup.data.text_encoding import EMPTY_TOKEN, MAX_CHARACTERS, split_words, truncate_text
from qdup.io.cache import load_or_compute_arrays
from qdup.io.serialization import Arrays, pack_json, unpack_json
from qdup.parallel import map_chunks

PADDING_TOKEN = " "  # id 0; no other token contains a space


@dataclass(frozen=True)
class Tokens:
    """Tokenised pairs. Question j of pair i is `ids[starts[i, j]:][:lengths[i, j]]`.

    Attributes:
        words: The vocabulary, indexed by token id.
        ids: The concatenated token ids of the distinct questions.
        starts: Each question's offset in `ids`, (pair_count, 2).
        lengths: Each question's token count after truncation, (pair_count, 2).
    """

    words: list[str]
    ids: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @cached_property
    def max_length(self) -> int:
        """The token count of the longest question."""
        return int(self.lengths.max())

    def get_pair_ids(self, pair_index: int) -> list[np.ndarray]:
        """Returns the token ids of the two questions of the pair at `pair_index`."""
        spans = zip(self.starts[pair_index], self.lengths[pair_index], strict=True)
        return [self.ids[start : start + length] for start, length in spans]

    def counts(self, pair_indices: np.ndarray) -> np.ndarray:
        """Counts token occurrences.

        Args:
            pair_indices: The pairs to count in.

        Returns:
            The frequency of each of `words`.
        """
        starts, lengths = self.starts[pair_indices].ravel(), self.lengths[pair_indices].ravel()
        indices = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
        return np.bincount(self.ids[indices], minlength=len(self.words))

    def fold_case(self) -> Self:
        """Returns these tokens in lower case; words that differ only in case share one id."""
        new_ids: dict[str, int] = {}
        mapping = [new_ids.setdefault(word.lower(), len(new_ids)) for word in self.words]
        return replace(self, words=list(new_ids), ids=np.array(mapping, np.int32)[self.ids])


class TextSplitter(NamedTuple):
    """A tokenisation function and its identity in the cache.

    Attributes:
        cache_name: The cache namespace of its results.
        split_texts: Maps texts to their lists of tokens.
    """

    cache_name: str
    split_texts: Callable[[Sequence[str]], Iterable[list[str]]]


WORD_TOKENIZER = TextSplitter("tokens-1", partial(map_chunks, split_words))  # case-sensitive


def tokenise(
    pairs: pd.DataFrame,
    max_tokens: int,
    splitter: TextSplitter = WORD_TOKENIZER,
    *,
    cache: bool = False,
) -> Tokens:
    """Tokenises each distinct question once, and logs the number that are truncated.

    Args:
        pairs: A table with the columns `question1` and `question2`.
        max_tokens: The length to which each question is truncated.
        splitter: The tokenisation function.
        cache: Whether to use the on-disk cache.

    Returns:
        The vocabulary and the token ids.
    """
    questions = pairs[["question1", "question2"]].to_numpy(object).ravel()
    text_indices, distinct_questions = pd.factorize(questions)
    texts: list[str] = distinct_questions.tolist()
    encode_texts = partial(_encode_texts, texts, splitter)
    arrays = (
        load_or_compute_arrays(splitter.cache_name, texts, encode_texts)
        if cache
        else encode_texts()
    )

    lengths = arrays["lengths"]
    exceeds_characters = np.array([len(text) > MAX_CHARACTERS for text in texts], bool)
    if truncated_count := ((lengths > max_tokens) | exceeds_characters).sum():
        logger.info(
            f"Questions cut at the model's limit of {max_tokens} tokens: {truncated_count:,}."
        )
    starts = np.cumsum(lengths) - lengths
    pair_text_indices = text_indices.reshape(-1, 2)
    return Tokens(
        unpack_json(arrays["words"]),
        arrays["ids"],
        starts[pair_text_indices],
        lengths[pair_text_indices].clip(max=max_tokens),
    )


def _encode_texts(texts: list[str], splitter: TextSplitter) -> Arrays:
    token_lists = splitter.split_texts([truncate_text(text) for text in texts])
    vocabulary: dict[str, int] = defaultdict(count(1).__next__, {PADDING_TOKEN: 0})
    ids: list[int] = []
    lengths = []
    progress = track_progress(texts, "Tokenising", "questions")
    for _, tokens in zip(progress, token_lists, strict=True):
        ids += map(vocabulary.__getitem__, tokens or [EMPTY_TOKEN])
        lengths.append(len(tokens) or 1)
    return {
        "words": pack_json(list(vocabulary)),
        "ids": np.array(ids, np.int32),
        "lengths": np.array(lengths, np.int64),
    }
