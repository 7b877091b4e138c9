"""Finds the words and word pairs that distinguish a topic from the rest of its collection."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

TERM_COUNT = 4
MAX_CHARACTERS = 500  # of each text
MAX_SAMPLE_SIZE = 20_000
WORD = re.compile(r"[^\W\d_][\w'-]*")
STOP_WORDS = frozenset(
    """a about after all am an and any are as at be been but by can could did do does for from get
    got had has have how i i'd i'm i've if in is it it's its just know like me my need of on or our
    please should so some tell than that the their there they this to want was we were what what's
    when where which who why will with would you your""".split()  # noqa: SIM905
)


class KeyTermExtractor:
    """Ranks a term by p · ln(p / q), for its document frequencies p in a topic and q overall.

    Args:
        texts: All preprocessed texts of the collection.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._counts, self._text_count = _count_terms(texts)

    def extract_terms(self, topic_texts: Sequence[str]) -> list[str]:
        """Returns up to `TERM_COUNT` terms of `topic_texts`, no two of which share a word."""
        counts, text_count = _count_terms(topic_texts)

        def compute_weight(term: str) -> tuple[float, int]:
            frequency = counts[term] / text_count
            overall_frequency = (self._counts[term] + 1) / (self._text_count + 2)
            return frequency * math.log(frequency / overall_frequency), len(term)

        terms, used_words = [], set[str]()
        for term in sorted(counts, key=compute_weight, reverse=True):
            if counts[term] >= min(2, text_count) and used_words.isdisjoint(term.split()):
                terms.append(term)
                used_words.update(term.split())
                if len(terms) == TERM_COUNT:
                    break
        return terms


def _count_terms(texts: Sequence[str]) -> tuple[Counter[str], int]:
    """Returns each term's document count in a sample of `texts`, and the sample's size."""
    sample, counts = texts[:: len(texts) // MAX_SAMPLE_SIZE + 1], Counter[str]()
    for text in sample:
        words = WORD.findall(text[:MAX_CHARACTERS].lower())
        phrases = [*zip(words, strict=True), *itertools.pairwise(words)]
        terms = [" ".join(phrase) for phrase in phrases if STOP_WORDS.isdisjoint(phrase)]
        counts.update(dict.fromkeys(terms, 1))
    return counts, len(sample)
