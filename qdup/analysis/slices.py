"""Assigns pairs to slices by lexical features. Punctuation and case are ignored."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from qdup.data.text_encoding import MAX_CHARACTERS
from qdup.data.tokens import tokenise

MIN_COMMON_WORD_COUNT = 10  # a word with fewer occurrences in training is rare


class _Word(NamedTuple):
    text: str  # case-folded
    frequency: int  # occurrences in the training set


def slices(
    pairs: pd.DataFrame, count_by_word: Mapping[str, int], unseen_mask: np.ndarray
) -> pd.DataFrame:
    """Computes which slices contain each pair.

    Args:
        pairs: The columns `question1`, `question2` and `label`, a label name.
        count_by_word: The number of occurrences of each token in the training set.
        unseen_mask: For each pair, whether neither text occurs in the training set.

    Returns:
        One row per pair, and one boolean column per non-empty slice.
    """
    features = _compute_features(pairs, count_by_word)
    min_frequency, length, overlap = (
        features["min_frequency"],
        features["length"],
        features["overlap"],
    )
    substitute_frequency = features["substitute_frequency"]
    has_rare_substitution = substitute_frequency < MIN_COMMON_WORD_COUNT
    labels = pairs["label"].to_numpy()
    is_duplicate, is_different = labels == "duplicate", labels == "different"
    masks = pd.DataFrame(
        {
            "All": True,
            "Neither text is in training": unseen_mask,
            "Has an unknown word": min_frequency == 0,
            "Has a rare word, none unknown": min_frequency.between(1, MIN_COMMON_WORD_COUNT - 1),
            "Has only common words": min_frequency >= MIN_COMMON_WORD_COUNT,
            "Differ in one word, unknown or rare": has_rare_substitution,
            "Differ in one word, common": substitute_frequency >= MIN_COMMON_WORD_COUNT,
            "Shared words in another order": features["is_reordered"],
            "Shared words in the same order": features["is_in_order"],
            "Up to 10 words": length <= 10,
            "11 to 20 words": length.between(11, 20),
            "Over 20 words": length > 20,
            "Overlap under 25%": overlap < 0.25,
            "Overlap 25% to under 50%": overlap.between(0.25, 0.5, inclusive="left"),
            "Overlap 50% to under 75%": overlap.between(0.5, 0.75, inclusive="left"),
            "Overlap 75% or more": overlap >= 0.75,
            # The categories of Tung and Xu's three examples:
            "Non-duplicates, one rare word differs": is_different & has_rare_substitution,
            "Duplicates, one word differs": is_duplicate & substitute_frequency.notna(),
            "Duplicates in another order": is_duplicate & features["is_reordered"],
        }
    )
    return masks.loc[:, masks.any()]


def _compute_features(pairs: pd.DataFrame, count_by_word: Mapping[str, int]) -> pd.DataFrame:
    tokens = tokenise(pairs, MAX_CHARACTERS, cache=True)
    word_by_id = {
        token_id: _Word(token.casefold(), count_by_word.get(token, 0))
        for token_id, token in enumerate(tokens.words)
        if any(map(str.isalnum, token))
    }

    def get_words(token_ids: np.ndarray) -> list[_Word]:
        return [word_by_id[token_id] for token_id in token_ids.tolist() if token_id in word_by_id]

    return pd.DataFrame(
        _compute_pair_features(*map(get_words, tokens.get_pair_ids(pair_index)))
        for pair_index in range(len(pairs))
    )


def _compute_pair_features(words_a: Sequence[_Word], words_b: Sequence[_Word]) -> dict[str, float]:
    counts_a = Counter(word.text for word in words_a)
    counts_b = Counter(word.text for word in words_b)
    # A repeated word has no unique position, so it is excluded from the order comparison.
    order_a, order_b = (
        [word.text for word in words if counts_a[word.text] == counts_b[word.text] == 1]
        for words in (words_a, words_b)
    )
    mismatch_frequencies = [
        min(word_a.frequency, word_b.frequency)
        for word_a, word_b in zip(words_a, words_b, strict=False)
        if word_a.text != word_b.text
    ]
    is_substitution = len(words_a) == len(words_b) and len(mismatch_frequencies) == 1
    union_size = len(counts_a.keys() | counts_b.keys())
    return {
        "min_frequency": min((word.frequency for word in (*words_a, *words_b)), default=math.nan),
        "substitute_frequency": mismatch_frequencies[0] if is_substitution else math.nan,
        "is_reordered": order_a != order_b,
        "is_in_order": order_a == order_b and len(order_a) > 1,
        "length": max(len(words_a), len(words_b)),
        "overlap": len(counts_a.keys() & counts_b.keys()) / max(union_size, 1),  # Jaccard index
    }
