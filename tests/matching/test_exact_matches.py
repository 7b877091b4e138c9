"""Only texts that ask the same question score 1."""

import pytest

import qdup

LONG_QUESTION = (
    "The build stops on my laptop after the last update, and I have already tried clearing the "
    "cache and reinstalling. How can I solve it?"
)


@pytest.mark.parametrize("question", ["What is causing this message?", LONG_QUESTION])
def test_different_lines_after_closing_are_not_grouped(find_groups, question):
    lines = ["Access Denied", "disk quota exceeded", "ENOSPC", "EACCES", "Canon Pixma"]
    texts = [f"{question} Thank you!\n{line}" for line in lines]
    assert find_groups([*texts, texts[0]]) == [1, 2, 3, 4, 5, 1]


def test_placeholders_are_never_grouped(find_groups, matcher):
    placeholders = ["(No Subject)", "RE: (no subject)", "(kein Betreff)", "[deleted]", "#N/A"]
    placeholders += ["#REF!", "n/a", "NULL", "Untitled", "--", "(no subject)\n_No response_"]
    texts = placeholders * 2
    assert find_groups(texts, threshold=0.1) == list(range(1, len(texts) + 1))
    assert qdup.find(placeholders, against=placeholders, model=matcher)["match"].isna().all()
    assert qdup.compare("#N/A", "#N/A", matcher)["prediction"] == 0


@pytest.mark.parametrize(
    "text",
    ["No sound", "(password reset)", "Why does VLOOKUP give #N/A?", "(no subject)\nVPN down"],
)
def test_text_that_resembles_placeholder_matches_its_copy(find_groups, text):
    assert find_groups([text, text]) == [1, 1]


@pytest.mark.parametrize(
    ("text_a", "text_b"),
    [
        ("What does git branch -d do?", "What does git branch -D do?"),
        ("What does ls -r do?", "What is ls -R for?"),
        ("Should I use -a before -A?", "Should I use -A before -a?"),
        (r"What does \w match?", r"What does \W match?"),
        ("What is %m in strftime?", "What is %M in strftime?"),
        ("When should I use `string`?", "When should I use `String`?"),
        ("Is 50 Mbps fast?", "Is 50 MBps fast?"),
        ("What does > do in bash?", "What does >> do in bash?"),
        ("Why does shop.example.com not load?", "Why does shop.example2.com not load?"),
        ("What does i++ return?", "What does ++i return?"),
    ],
)
def test_different_literals_are_not_duplicates(find_groups, matcher, text_a, text_b):
    assert qdup.compare(text_a, text_b, matcher)["prediction"] == 0
    assert find_groups([text_a, text_b, text_a]) == [1, 2, 1]


def test_case_is_ignored_outside_literals(matcher):
    assert qdup.compare("What does LS -R do?", "what does ls -R do?", matcher)["score"] == 1
    assert qdup.compare("Is my E-Mail 16GB?", "is my e-mail 16gb?", matcher)["score"] == 1


def test_stored_index_distinguishes_case(matcher, tmp_path, monkeypatch):
    monkeypatch.setenv("QDUP_CACHE", str(tmp_path))
    lowercase, uppercase = "What does ls -r do?", "What does ls -R do?"
    assert qdup.find([uppercase], against=[lowercase], model=matcher)["match"].isna().all()
    result = qdup.find([uppercase], against=[lowercase, uppercase], model=matcher)
    assert result[["duplicate_of", "score"]].iloc[0].tolist() == [2, 1]


def test_curly_and_straight_quotes_are_equal(matcher):
    assert qdup.compare("Where\u2019s \u201cit\u201d?", 'Where\'s "it"?', matcher)["score"] == 1
