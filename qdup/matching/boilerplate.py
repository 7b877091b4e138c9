"""Strips boilerplate that two texts share verbatim, such as a template or a disclaimer.

A pair's score can't depend on a collection's `Templates`, and they need three texts. Boilerplate
would otherwise dominate both embeddings.
"""

import os
import re

from qdup.matching.passages import SENTENCE_BOUNDARY

QUESTION_MARK = re.compile("[?？؟]")  # noqa: RUF001

# All lengths are in characters.
MIN_REMAINDER_LENGTH = 20  # shorter remainders are usually filler, such as "thanks, any ideas?"
MIN_BOILERPLATE_LENGTH = 40  # applies if a remainder contains a question mark
MIN_LONG_BOILERPLATE_LENGTH = 100  # applies otherwise, and to a shared prefix within a sentence


def strip_shared_boilerplate(text_a: str, text_b: str, *, is_long: bool) -> tuple[str, str] | None:
    """Removes the sentences that both texts contain, and any long common prefix.

    Args:
        text_a: A result of `preprocess_text`.
        text_b: Another result of `preprocess_text`.
        is_long: Whether either text is longer than one passage.

    Returns:
        The two texts to score instead, or None if the shared text is not boilerplate.
    """
    (start_a, _, code_a), (start_b, _, code_b) = text_a.rpartition("\n"), text_b.rpartition("\n")
    if start_a and start_a == start_b and code_a.isalnum() and code_b.isalnum():
        return code_a, code_b  # only a last line of one word differs, such as an error code
    if min(len(text_a), len(text_b)) < MIN_BOILERPLATE_LENGTH:
        return None
    shared_segments, remainders = _split_shared_segments(text_a, text_b)
    shared_has_question = any(map(QUESTION_MARK.search, shared_segments))
    remainder_has_question = any(map(QUESTION_MARK.search, remainders))
    min_length = MIN_BOILERPLATE_LENGTH if remainder_has_question else MIN_LONG_BOILERPLATE_LENGTH
    if sum(map(len, shared_segments)) < min_length:
        return None

    has_only_question = remainder_has_question and not shared_has_question
    are_short = max(map(len, remainders)) < MIN_REMAINDER_LENGTH
    # Short remainders are filler, unless both are unpunctuated lines, such as two error codes.
    are_data_lines = all(
        remainder in text.splitlines() and not remainder.endswith((".", "!", "?"))
        for remainder, text in zip(remainders, (text_a, text_b), strict=True)
    )
    if are_short and not (are_data_lines or is_long or has_only_question):
        return None
    remainder_a, remainder_b = remainders
    if remainder_a and remainder_b:
        return remainder_a, remainder_b
    # One text is entirely shared. The other is equivalent to it, unless its remainder contains the
    # only question or is outside the first passage.
    if has_only_question or (is_long and not are_short):
        return remainder_a or text_a, remainder_b or text_b
    return None


def _split_shared_segments(text_a: str, text_b: str) -> tuple[set[str], list[str]]:
    """Returns the shared sentences and prefix, and each text's remainder without them."""
    sentences_a, sentences_b = SENTENCE_BOUNDARY.split(text_a), SENTENCE_BOUNDARY.split(text_b)
    shared_segments = set(sentences_a) & set(sentences_b)
    remainders = [
        " ".join(sentence for sentence in sentences if sentence not in shared_segments)
        for sentences in (sentences_a, sentences_b)
    ]
    prefix = os.path.commonprefix(remainders)  # noqa: RUF071
    if len(prefix) >= MIN_LONG_BOILERPLATE_LENGTH:
        prefix = prefix.rpartition(" ")[0] or prefix  # the last word may be incomplete
        shared_segments.add(prefix)
        remainders = [remainder.removeprefix(prefix).strip() for remainder in remainders]
    return shared_segments, remainders
