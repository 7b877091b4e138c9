"""Numbers and describes a table's topics, and builds the columns that `topics` appends."""

import textwrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qdup.clustering.key_terms import KeyTermExtractor
from qdup.clustering.topics import Topics
from qdup.matching.preprocessing import extract_message
from qdup.reporting.result_columns import UniqueTexts

EXAMPLE_COUNT = 5
MAX_EXAMPLE_LENGTH = 200  # characters
LOGGED_TOPIC_COUNT = 5


class Topic(NamedTuple):
    """A topic's description.

    Attributes:
        size: The number of rows.
        name: The most central question, without its wrappers. Empty for a blank row.
        terms: The key terms.
        examples: Other questions, evenly spaced from the centre to the edge.
        match: The FAQ's entry that covers it, or None.
    """

    size: int
    name: str
    terms: list[str]
    examples: list[str]
    match: str | None


class RowTopics:
    """The topics by row, numbered from 1 by descending size.

    Args:
        queries: The input table's texts.
        encoded_texts: Each of `queries.texts` without the collection's templates.
        topics: Their clustering.
        matches: Each topic's entry in the FAQ, or None. It is None itself without an FAQ.

    Attributes:
        topics: The descriptions, in order. A blank row has a topic of its own.
        numbers: Each row's topic number.
    """

    def __init__(
        self,
        queries: UniqueTexts,
        encoded_texts: list[str],
        topics: Topics,
        matches: list[str | None] | None,
    ) -> None:
        self.has_faq = matches is not None
        is_blank = queries.text_indices < 0
        row_keys = np.append(topics.topic_indices, 0)[queries.text_indices]
        row_keys[is_blank] = len(topics.centroids) + np.arange(is_blank.sum())
        codes, keys = pd.factorize(row_keys)
        sizes = np.bincount(codes)
        order = np.lexsort((keys >= len(topics.centroids), -sizes))  # ties are in file order
        self.numbers = np.argsort(order)[codes] + 1

        central_order = np.argsort(-topics.centralities, kind="stable")
        members_by_key = (
            pd.Series(central_order).groupby(topics.topic_indices[central_order]).indices
        )
        extractor, raw_texts = KeyTermExtractor(encoded_texts), queries.raw_texts
        self.topics = []
        for key, size in zip(keys[order].tolist(), sizes[order].tolist(), strict=True):
            if key not in members_by_key:
                self.topics.append(Topic(size, "", [], [], None))
                continue
            members = central_order[members_by_key[key]].tolist()
            shown = members[:: max(1, len(members) // (EXAMPLE_COUNT + 2))][: EXAMPLE_COUNT + 1]
            name, *examples = (_format_question(raw_texts[i], encoded_texts[i]) for i in shown)
            terms = extractor.extract_terms([encoded_texts[index] for index in members])
            self.topics.append(
                Topic(size, name, terms, examples, matches[key] if matches else None)
            )

    def build_columns(self) -> dict[str, Any]:
        """Returns the columns that `topics` appends to its input, by name."""
        row_topics = [self.topics[number - 1] for number in self.numbers.tolist()]
        columns = {
            "topic": self.numbers,
            "topic_size": np.array([topic.size for topic in row_topics], int),
            "topic_name": pd.array([topic.name for topic in row_topics], "str"),
            "topic_terms": pd.array([", ".join(topic.terms) for topic in row_topics], "str"),
        }
        if self.has_faq:
            columns["topic_match"] = pd.array([topic.match for topic in row_topics], "str")
        return columns

    def format_summary(self) -> str:
        """Returns the number of topics, and the largest ones; with an FAQ, those not covered."""
        shared = [(number, topic) for number, topic in enumerate(self.topics, 1) if topic.size > 1]
        summary = f"Topics of two or more rows: {len(shared):,}, in {len(self.numbers):,} rows."
        if self.has_faq:
            shared = [(number, topic) for number, topic in shared if topic.match is None]
            summary += f" Not covered by the FAQ: {len(shared):,}."
        lines = [
            f"  {number}. {textwrap.shorten(topic.name, 70)} ({topic.size:,} rows)"
            for number, topic in shared[:LOGGED_TOPIC_COUNT]
        ]
        return "\n".join([summary, *lines])


def _format_question(cell: str, encoded_text: str) -> str:
    """Returns the part of `cell` that was encoded, in its original case, on one line."""
    message = extract_message(cell)
    if (start := message.lower().find(encoded_text.lower())) >= 0 and message.isascii():
        message = message[start : start + len(encoded_text)]
    line = "".join(filter(str.isprintable, " ".join(message.split())))
    return line if len(line) <= MAX_EXAMPLE_LENGTH else f"{line[: MAX_EXAMPLE_LENGTH - 1]}…"
