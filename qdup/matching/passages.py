"""Splits a long text into weighted passages, each of which fits the encoder's input."""

import re
import textwrap
from typing import NamedTuple

SENTENCE_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")  # noqa: RUF001
QUESTION_MARKS = "?", "？", "؟"  # noqa: RUF001

# All lengths are in characters.
WINDOW_LENGTH = 480  # about 110 tokens of prose
MAX_WINDOW_COUNT = 8
MAX_TEXT_LENGTH = MAX_WINDOW_COUNT * WINDOW_LENGTH  # beyond it, only questions are encoded
MAX_SUBJECT_LENGTH = 200
FULL_SUBJECT_LENGTH = 40  # a shorter subject, such as "help", has proportionally less weight
MIN_BODY_LENGTH = 40  # a shorter body, such as an error code, is no less important than a subject
MIN_QUESTION_LENGTH = 18  # shorter questions are usually filler, such as "any ideas?"

# Relative to the first window.
SUBJECT_WEIGHT = 0.5
QUESTION_WEIGHT = 1.0
LATER_WINDOWS_WEIGHT = 0.5  # their total


class Passage(NamedTuple):
    """A part of a text, and the weight of its embedding in the text's sentence vector."""

    text: str
    weight: float


def split_passages(text: str) -> list[Passage]:
    """Splits a text into windows, its subject and its late questions.

    Args:
        text: A result of `preprocess_text`. The first of several lines is the subject.

    Returns:
        The passages. The first, whose tokens the head compares, is the whole text if that fits in
        a window. Otherwise it has the subject, the questions after the first window, and the start.
    """
    subject, line_break, body = text.partition("\n")
    if not line_break or len(subject) > MAX_SUBJECT_LENGTH:
        subject, body = "", text
    # A character of several bytes is also more of a token.
    window_length = WINDOW_LENGTH * len(text) // max(len(text.encode()), 1)
    is_short = len(text) <= window_length
    passages = [Passage(text, 1)] if is_short else _split_long_text(subject, body, window_length)
    if subject and len(body) >= MIN_BODY_LENGTH:
        weight = SUBJECT_WEIGHT * min(1, len(subject) / FULL_SUBJECT_LENGTH)
        passages.append(Passage(subject, weight))
    return passages


def _split_long_text(subject: str, body: str, window_length: int) -> list[Passage]:
    questions, others, offset = [], [], len(subject)
    for sentence in SENTENCE_BOUNDARY.split(body):
        offset += len(sentence) + 1
        is_question = sentence.endswith(QUESTION_MARKS) and len(sentence) >= MIN_QUESTION_LENGTH
        if is_question and (offset > window_length or not subject):
            questions.append(sentence[-window_length // 2 :])
        else:
            others.append(sentence)
    reordered = " ".join([subject, *questions, *others])[:MAX_TEXT_LENGTH]
    first_window, *windows = textwrap.wrap(reordered.strip(), window_length)
    later_length = max(sum(map(len, windows)), window_length)
    passages = [Passage(first_window, 1)]
    passages += [
        Passage(window, LATER_WINDOWS_WEIGHT * len(window) / later_length) for window in windows
    ]
    if questions:
        weight = QUESTION_WEIGHT * (LATER_WINDOWS_WEIGHT if subject else 1)
        passages.append(Passage(" ".join(questions)[:window_length], weight))
    return passages
