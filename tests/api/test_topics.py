"""`qdup.topics` and its page."""

import pandas as pd
import pytest

from qdup.api.topics import topics

PASSWORD_QUESTIONS = [
    "How do I reset my password?",
    "I forgot my password",
    "My password doesn't work any more",
    "Can you send me a new password?",
    "Password reset link, please",
]
DELIVERY_QUESTIONS = [
    "When will my parcel be delivered?",
    "My parcel hasn't been delivered yet",
    "The delivery of my <parcel> is late",
]
QUESTIONS = [*DELIVERY_QUESTIONS, "", "Who painted the Sistine Chapel?", *PASSWORD_QUESTIONS]


def test_topics_are_numbered_by_size_and_described(matcher):
    table = pd.DataFrame({"topic": range(len(QUESTIONS)), "question": QUESTIONS})
    result = topics(table, model=matcher)
    pd.testing.assert_frame_equal(result.iloc[:, :2], table)
    assert result["qdup_topic"].tolist() == [2, 2, 2, 4, 3, 1, 1, 1, 1, 1]
    assert result["topic_size"].tolist() == [3, 3, 3, 1, 1, 5, 5, 5, 5, 5]
    assert result["topic_name"].iloc[-1] in PASSWORD_QUESTIONS
    assert result["topic_terms"].iloc[-1].startswith("password")


def test_uncovered_topic_is_marked_in_table_log_and_page(matcher, tmp_path, capsys):
    faq = ["Resetting your password", "Our opening hours"]
    result = topics(QUESTIONS, against=faq, model=matcher, report=tmp_path / "topics.html")
    assert result["topic_match"].fillna("").tolist() == [""] * 5 + [faq[0]] * 5
    assert "Not covered by the FAQ: 1.\n  2. " in capsys.readouterr().err
    page = (tmp_path / "topics.html").read_text("utf-8")
    assert page.count("Not in the FAQ") == 1
    assert "&lt;parcel&gt;" in page


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        ([], []),
        ([""], [1]),
        (["Why?", "why?"], [1, 1]),
        (["Why do cats purr?", "Which train goes to the airport?"], [1, 2]),
        (["Как сбросить пароль?", "Как сбросить вес?"], [1, 2]),
    ],
)
def test_small_and_unsupported_inputs_have_topics(matcher, tmp_path, questions, expected):
    result = topics(questions, against=[], model=matcher, report=tmp_path / "topics.html")
    assert result["topic"].tolist() == expected
