"""Learns a collection's own templates from document frequency, and strips them before encoding."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from qdup.matching.preprocessing.logs import DIAGNOSTIC_WORD

# The delimiter is captured, so `split` returns the segments at the even indices.
SEGMENT_BOUNDARY = re.compile(r"((?<=[.!?:|]) |\n|(?<=[。！？]))")  # noqa: RUF001
NUMBER = re.compile(r"\d+")
FIRST_PERSON = re.compile(r"\b(?:i|my|me)\b")  # unlike a footer, a question often has one
MAX_SAMPLE_SIZE = 20_000
MIN_DOCUMENT_COUNT = 3
MIN_DOCUMENT_FRACTION = 0.02
# All lengths are in characters.
MIN_CONTENT_LENGTH = 15  # a shorter remainder is filler, and the frequent text is the question
MIN_TEMPLATE_LENGTH = 60  # of a text's frequent segments together, unless labels or a footer
MAX_ERROR_LENGTH = 100  # a longer segment with a diagnostic word is a notice, not an error message


class Templates(NamedTuple):
    """The sentences, lines and labels that many texts of a collection contain.

    Attributes:
        digests: The segments' 63-bit hashes, which ignore the values of numbers.
    """

    digests: frozenset[int] = frozenset()

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        """Finds the segments of at least `MIN_DOCUMENT_FRACTION` of `texts`.

        Args:
            texts: Unique results of `preprocess_text`.

        Returns:
            The templates. They exclude error messages, however frequent.
        """
        sample = texts[:: len(texts) // MAX_SAMPLE_SIZE + 1]
        documents = {
            frozenset(SEGMENT_BOUNDARY.split(NUMBER.sub("0", text))[::2]) for text in sample
        }
        counts = Counter(segment for document in documents for segment in document)
        min_count = max(MIN_DOCUMENT_COUNT, MIN_DOCUMENT_FRACTION * len(documents))
        standalone = {
            segment for document in documents if len(document) == 1 for segment in document
        }
        return cls(
            frozenset(
                _hash_segment(segment)
                for segment, count in counts.items()
                if count >= min_count and segment not in standalone and not _is_error(segment)
            )
        )

    def strip(self, text: str) -> str:
        """Removes the templates.

        Args:
            text: A result of `preprocess_text`.

        Returns:
            The remainder, or `text` if the frequent part may be a frequent question.
        """
        if not self.digests or len(parts := [*SEGMENT_BOUNDARY.split(text), ""]) == 2:
            return text
        removed, kept = list[str](), list[str]()
        for segment, delimiter in zip(parts[::2], parts[1::2], strict=True):
            if _hash_segment(NUMBER.sub("0", segment)) in self.digests:
                removed.append(segment)
                if kept and delimiter == "\n":
                    kept[-1] = delimiter
            else:
                kept += [segment, delimiter]
        remainder = "".join(kept).strip()
        question_count = sum(segment.endswith("?") for segment in removed)
        # Several questions are a form's prompts.
        has_only_question = question_count == 1 and "?" not in remainder and len(removed) < 3
        is_template = (
            sum(map(len, removed)) >= MIN_TEMPLATE_LENGTH
            or all(segment.endswith(":") for segment in removed)
            or ("?" in remainder and not question_count)
            or (text.startswith(remainder) and not FIRST_PERSON.search(text, len(remainder)))
        )
        if not is_template or has_only_question or len(remainder) < MIN_CONTENT_LENGTH:
            return text
        return remainder


def _is_error(segment: str) -> bool:
    """Accepts a short segment with a diagnostic word, unless it addresses the reader."""
    return (
        len(segment) <= MAX_ERROR_LENGTH
        and bool(DIAGNOSTIC_WORD.search(segment))
        and not re.search(r"\b(?:please|we|our|us)\b|:$", segment)
    )


def _hash_segment(segment: str) -> int:
    return int.from_bytes(hashlib.blake2b(segment.encode(), digest_size=8).digest()) >> 1
