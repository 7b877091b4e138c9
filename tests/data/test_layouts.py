"""The released layouts of other corpora, the column options, and the split by question."""

import json

import pandas as pd
import pytest

from qdup import QdupError
from qdup.data.corpus import load_corpus
from qdup.data.labels import ANSWER_LABELS, DUPLICATE_LABELS, INFERENCE_LABELS
from qdup.data.samples import build_answer_sample
from qdup.data.tasks import TASKS, collect_column_names

PAIR_COUNTS = 6, 3, 4  # train, dev, test


def format_tsv(header, rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def get_split_sizes(corpus):
    return len(corpus.train), len(corpus.dev), len(corpus.test)


def make_inference_rows(pair_count):
    """Each premise starts with an unbalanced quote, as some of MultiNLI's do."""
    labels = INFERENCE_LABELS.names
    return [(f'"Premise {i}', f"Hypothesis {i}.", labels[i % 3]) for i in range(pair_count)]


def test_sick_uses_trial_as_dev_and_the_annotated_test_file(write_file, tmp_path):
    header = "pair_ID sentence_A sentence_B relatedness_score entailment_judgment"
    for name, pair_count in zip(["train", "trial", "test_annotated"], PAIR_COUNTS, strict=True):
        rows = [(1, a, b, 3.5, label.upper()) for a, b, label in make_inference_rows(pair_count)]
        write_file(f"SICK_{name}.txt", format_tsv(header, rows))
    write_file("SICK_test.txt", format_tsv("pair_ID sentence_A sentence_B", [(1, "a", "b")]))
    corpus = load_corpus(tmp_path, TASKS["snli"])
    assert (corpus.labels, get_split_sizes(corpus)) == (INFERENCE_LABELS, PAIR_COUNTS)
    assert corpus.pairs.iloc[1].tolist() == ['"Premise 1', "Hypothesis 1.", 1]


@pytest.mark.parametrize("extension", ["jsonl", "txt"])
def test_multinli_uses_matched_as_dev_and_mismatched_as_test(write_file, tmp_path, extension):
    header = "sentence1 sentence2 gold_label genre label1"
    names = "train", "dev_matched", "dev_mismatched", "test_matched_unlabeled"
    for name, pair_count in zip(names, [*PAIR_COUNTS, 1], strict=True):
        rows = [(*row, "fiction", "neutral") for row in make_inference_rows(pair_count)]
        rows.append(("No", "consensus", "-", "fiction", "neutral"))
        lines = [json.dumps(dict(zip(header.split(), row, strict=True))) for row in rows]
        content = "\n".join(lines) if extension == "jsonl" else format_tsv(header, rows)
        write_file(f"multinli_1.0/multinli_1.0_{name}.{extension}", content)
    corpus = load_corpus(tmp_path, TASKS["snli"])
    assert (corpus.labels, get_split_sizes(corpus)) == (INFERENCE_LABELS, PAIR_COUNTS)


@pytest.mark.parametrize("task_name", TASKS)
def test_wikiqa_is_answer_selection_for_every_task(write_file, tmp_path, task_name):
    header = "QuestionID Question DocumentID DocumentTitle SentenceID Sentence Label"
    for name, pair_count in zip(["train", "dev", "test"], PAIR_COUNTS, strict=True):
        rows = [("Q1", name, "D1", "Title", i, f"Answer {i}", i % 2) for i in range(pair_count)]
        write_file(f"WikiQA-{name}.tsv", format_tsv(header, rows))
        write_file(f"WikiQA-{name}.txt", "question\tanswer without a header\t0\n")
    corpus = load_corpus(tmp_path, TASKS[task_name])
    assert (corpus.labels, get_split_sizes(corpus)) == (ANSWER_LABELS, PAIR_COUNTS)
    assert corpus.pairs.iloc[1].tolist() == ["train", "Answer 1", 1]


def test_answers_of_one_question_share_a_split():
    corpus = load_corpus(build_answer_sample().sample(frac=1, random_state=0), TASKS["wikiqa"])
    questions = [{*corpus.question_ids[split]} for split in (corpus.train, corpus.dev, corpus.test)]
    assert [*map(len, questions)] == [42, 6, 12]
    assert len(set.union(*questions)) == 60


def test_dev_split_needs_a_correct_answer():
    table = pd.DataFrame({"question": [*"abc"], "answer": "x", "label": [1, 0, 1]})
    with pytest.raises(QdupError, match="no question of the dev split has a correct answer"):
        load_corpus(table.assign(split=["train", "dev", "test"]), TASKS["wikiqa"])
    with pytest.raises(QdupError, match="has 3 distinct questions"):
        load_corpus(table, TASKS["wikiqa"])


@pytest.mark.parametrize(
    ("split_names", "expected_sizes"),
    [
        (["Train"] * 20 + ["validation"] * 50 + ["test"] * 30, (20, 50, 30)),
        (["train"] * 50 + ["test"] * 50, (45, 5, 50)),
        ([1, 2] * 50, (70, 10, 20)),
    ],
)
def test_split_column_defines_the_splits(pairs, split_names, expected_sizes):
    table = pairs.head(100).assign(question1=range(100), split=split_names)
    assert get_split_sizes(load_corpus(table, TASKS["quora"])) == expected_sizes


def test_misspelt_split_is_an_error(pairs):
    with pytest.raises(QdupError, match="row 1: the split is 'tset'"):
        load_corpus(pairs.head(2).assign(split=["train", "tset"]), TASKS["quora"])


def test_named_columns_override_the_defaults_and_key_the_cache(pairs, tmp_path):
    table = pairs.assign(**{"New title": pairs["question2"] + "!", "gold": 1 - pairs.is_duplicate})
    table.to_csv(path := tmp_path / "pairs.csv", index=False)
    load_corpus(path, TASKS["quora"])
    names = collect_column_names(["new_title", "question1"], "gold")
    corpus = load_corpus(path, TASKS["quora"], column_names=names)
    assert corpus.labels == DUPLICATE_LABELS
    assert corpus.pairs.values.tolist() == table[["New title", "question1", "gold"]].values.tolist()


@pytest.mark.parametrize(
    ("text_columns", "label_column", "expected_message"),
    [
        (["question1", "body"], None, "no body column among 'question1', .*--text-columns A B"),
        (None, "gold", "no gold column"),
        (["question1", "Question1"], None, "must be different columns"),
        ("ab", None, "text_columns must be two column names; received 'ab'"),
    ],
)
def test_invalid_column_option_is_an_error(pairs, text_columns, label_column, expected_message):
    with pytest.raises(QdupError, match=expected_message):
        load_corpus(
            pairs, TASKS["quora"], column_names=collect_column_names(text_columns, label_column)
        )
