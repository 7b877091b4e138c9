"""Long texts: a late question counts, and a subject weighs more than its body."""

import numpy as np
import pytest

from qdup.matching.passages import MAX_TEXT_LENGTH, WINDOW_LENGTH, split_passages
from qdup.matching.store import open_store

QUESTION = "how do i export my invoices as a spreadsheet?"
STORY = "we moved to a new office in spring and the team has grown since. "


def embed_texts(matcher, texts):
    with open_store() as store:
        return matcher.encode(texts, store).vectors


@pytest.mark.parametrize("text", ["", QUESTION, "x" * WINDOW_LENGTH])
def test_short_line_is_one_passage(text):
    assert split_passages(text) == [(text, 1)]


@pytest.mark.parametrize("story", [STORY, "x", "为什么。"])
def test_passages_of_long_text_are_bounded_and_include_last_question(story):
    passages = split_passages(f"{story * MAX_TEXT_LENGTH}. {QUESTION}")
    assert max(len(passage.text.encode()) for passage in passages) <= 1.1 * WINDOW_LENGTH
    assert sum(len(passage.text) for passage in passages) <= MAX_TEXT_LENGTH + WINDOW_LENGTH
    assert passages[0].text.startswith(QUESTION)


def test_late_question_outweighs_preceding_text(matcher):
    long_text, *others = embed_texts(matcher, [STORY * 12 + QUESTION, QUESTION, STORY])
    assert np.argmax(np.stack(others) @ long_text) == 0


def test_subject_outweighs_body(matcher):
    lines = [
        "the printer on the third floor jams on every page",
        "my salary was paid two days late",
    ]
    vectors = embed_texts(matcher, ["\n".join(lines), "\n".join(lines[::-1]), *lines])
    assert np.argmax(vectors[:2] @ vectors[2:].T, axis=1).tolist() == [0, 1]
