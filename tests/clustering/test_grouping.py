"""The groups that `qdup.find` produces with the bundled matchers."""

import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tqdm import tqdm

import qdup
from qdup.matching.matcher import Matcher
from qdup.search.neighbours import DEFAULT_TOP_K

PASSWORD_QUESTION = "How do I reset my password?"
PASSWORD_PARAPHRASE = "How can I reset my password?"
UNRELATED_QUESTIONS = [
    PASSWORD_QUESTION,
    "What is the boiling point of ethanol?",
    "Which train goes to the airport?",
    "Why do cats purr?",
    "Can I freeze fresh basil?",
    "Who painted the ceiling of the Sistine Chapel?",
]
MIXED_QUESTIONS = [
    *UNRELATED_QUESTIONS,
    PASSWORD_PARAPHRASE,
    PASSWORD_QUESTION.upper(),
    "Why does a cat purr?",
    "Why do cats hiss?",
    "",
    "🙂",
]
BOILERPLATE = (
    "Dear support team, I hope that you are all well. I have been a happy customer of yours for "
    "many years, and I have always found your help to be quick and friendly. "
)


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        ([], []),
        ([PASSWORD_QUESTION], [1]),
        (UNRELATED_QUESTIONS[:2], [1, 2]),
        (UNRELATED_QUESTIONS, [1, 2, 3, 4, 5, 6]),
        ([PASSWORD_QUESTION, PASSWORD_PARAPHRASE, "how do i reset my password"], [1, 1, 1]),
    ],
)
def test_empty_and_small_inputs_are_grouped(find_groups, questions, expected, tmp_path):
    assert find_groups(questions, report=tmp_path / "page.html") == expected
    assert len(find_groups(questions, against=[])) == len(expected)


def test_more_than_top_k_duplicates_form_one_group(find_groups):
    suffixes = ["?" * count + "!" * extra for count in range(1, 5) for extra in range(4)]
    prefixes = "How do I reset my password", "What is the way to reset my password"
    duplicates = [PASSWORD_QUESTION] * 40
    duplicates += [prefix + suffix for prefix in prefixes for suffix in suffixes]
    assert find_groups([*duplicates, UNRELATED_QUESTIONS[1]]) == [1] * len(duplicates) + [2]


@pytest.mark.parametrize("threshold", [0.5, 0.1])
def test_groups_do_not_chain(find_groups, matcher, threshold):
    words = re.findall(
        r"\w+",
        "my laptop battery drains fast and the screen flickers while the printer jams paper so my "
        "invoice shows a wrong refund amount for the hotel booking in paris",
    )
    chain = [" ".join(words[start : start + 12]) for start in range(len(words) - 11)]
    adjacent_pairs = pd.DataFrame({"question1": chain[:-1], "question2": chain[1:]})
    # Single linkage would therefore merge the whole chain at a threshold of 0.1.
    assert qdup.score(adjacent_pairs, matcher)["score"].min() > 0.1
    group_numbers = find_groups(chain, threshold=threshold)
    assert len(set(group_numbers)) <= len(chain) / 2
    assert group_numbers[0] != group_numbers[-1]


@pytest.mark.parametrize(
    "questions",
    [
        ["", " ", None, "\u200b", "\u200b"],
        ["🙂", "😡", "???", "..."],
        ["What does 🙂 mean?", "What does 😡 mean?"],
        ["如何重置密码", "我的包裹在哪里"],
        ["รีเซ็ตรหัสผ่านอย่างไร", "พัสดุของฉันอยู่ที่ไหน"],
        ["Как сбросить пароль?", "Как сбросить вес?"],
        ["Wie kann ich mein Passwort ändern?", "Wie kann ich meine Bestellung stornieren?"],
    ],
)
def test_blank_and_unsupported_texts_are_not_grouped(find_groups, questions):
    assert find_groups(questions, threshold=0.3) == list(range(1, len(questions) + 1))


def test_copies_in_unsupported_script_are_grouped(find_groups, capsys):
    assert find_groups(["Как сбросить пароль?", "Где посылка?", "как сбросить пароль"]) == [1, 2, 1]
    assert "--model multilingual" in capsys.readouterr().err


@pytest.mark.parametrize(
    "prefix",
    [BOILERPLATE, BOILERPLATE * 6, BOILERPLATE.replace(".", ",") * 6],
    ids=["short", "truncated", "one-sentence"],
)
def test_shared_boilerplate_does_not_affect_groups(find_groups, prefix):
    questions = (
        PASSWORD_QUESTION,
        "Where is my parcel?",
        PASSWORD_PARAPHRASE,
        "My invoice is wrong.",
    )
    assert find_groups([prefix + question for question in questions]) == [1, 2, 1, 3]


def test_salutations_do_not_affect_groups(find_groups):
    bodies = "The VPN won't connect from home since this morning.", "Where is my order?"
    templates = [
        "{}",
        "{} 🙏",
        "Hi, {} Thanks, Payroll",
        "Hello,\n{}\nSent from my phone",
        "Dear service desk,\n\n{}\n\nKind regards,\nFront Desk\nExample Ltd | 555 0100",
    ]
    tickets = [template.format(body) for body in bodies for template in templates]
    assert find_groups(tickets) == [1] * 5 + [2] * 5


def test_truncation_is_logged_once(find_groups, capsys):
    assert find_groups(["word " * 30_000, "other " * 30_000, PASSWORD_QUESTION]) == [1, 2, 3]
    assert capsys.readouterr().err.count("only questions are read: 2.") == 1


def test_tie_breaking_is_independent_of_hash_seed(matcher, run_python, write_file):
    questions = [f"{PASSWORD_QUESTION[:-1]}{emoji}" for emoji in "🙂😡🙏😀"]
    questions += [PASSWORD_QUESTION, PASSWORD_QUESTION.upper(), *UNRELATED_QUESTIONS]
    path = write_file("questions.txt", "\n".join(questions))
    qdup.find(path, model=matcher)  # caches the encoder for the subprocesses
    output_a, output_b = (
        run_python("-m", "qdup", "find", path, PYTHONHASHSEED=seed).stdout for seed in "12"
    )
    assert output_a == output_b != ""


def test_scored_pair_count_is_bounded_at_low_threshold(find_groups, monkeypatch):
    scored_pair_counts, original_method = [], Matcher.compute_features

    def count_and_compute_features(matcher, encoded_a, encoded_b, pair_indices, *arguments):
        scored_pair_counts.append(len(pair_indices))
        return original_method(matcher, encoded_a, encoded_b, pair_indices, *arguments)

    monkeypatch.setattr(Matcher, "compute_features", count_and_compute_features)
    questions = [f"Where is order {number}?" for number in range(100)]  # 4,950 similar pairs
    assert set(find_groups(questions, threshold=1e-9)) == {1}
    # Each question is scored against at most its neighbours and its representative.
    assert len(questions) < sum(scored_pair_counts) <= (DEFAULT_TOP_K + 1) * len(questions)


def test_each_stage_displays_progress(find_groups, monkeypatch, capsys):
    original_init = tqdm.__init__

    def init_visible_bar(*args, **kwargs):
        original_init(*args, **kwargs | {"disable": False, "delay": 0})

    monkeypatch.setattr(tqdm, "__init__", init_visible_bar)
    find_groups([PASSWORD_QUESTION, PASSWORD_PARAPHRASE])
    stderr = capsys.readouterr().err
    for stage in "Encoding", "Searching", "Scoring", "Grouping":
        assert f"{stage}:" in stderr


def test_multilingual_matcher_groups_only_translations():
    non_english_questions = [
        "Wie setze ich mein Passwort zurück?",
        "如何重置我的密码",
        "我的包裹在哪里",
        "Почему небо голубое?",
    ]
    result = qdup.find([*UNRELATED_QUESTIONS, *non_english_questions], model="multilingual")
    assert result["group"].tolist() == [1, 2, 3, 4, 5, 6, 1, 1, 7, 8]


@settings(max_examples=30)
@given(questions=st.lists(st.sampled_from(MIXED_QUESTIONS)), threshold=st.floats(0.05, 1))
def test_groups_are_consistent_and_nested_by_threshold(matcher, questions, threshold):
    result = qdup.find(questions, model=matcher, threshold=threshold)
    result["parent_group"] = qdup.find(questions, model=matcher, threshold=threshold / 2)["group"]
    for _, members in result.groupby("group"):
        [representative_index] = members.index[members["duplicate_of"].isna()]
        assert (members["duplicate_of"].dropna() == representative_index + 1).all()
        assert (members["group_size"] == len(members)).all()
        assert members["parent_group"].nunique() == 1
    is_blank, texts = result["question"] == "", result["question"].str.lower()
    assert (result[~is_blank].groupby(texts)["group"].nunique() == 1).all()
    assert (result[is_blank]["group_size"] == 1).all()
