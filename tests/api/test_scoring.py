import io
import json
import re
import shutil

import keras
import pandas as pd
import pytest

import qdup
from qdup import QdupError


@pytest.fixture
def run_directory(trained_metrics, tmp_path):
    """A copy of the `trained` run, which tests may modify."""
    return shutil.copytree(trained_metrics["run"], tmp_path / "run")


def test_score_preserves_dataframe_rows_columns_and_index(run):
    table = pd.DataFrame({"question1": ["a", None], "question2": ["b", "c"], "id": [7, 8]}, [5, 5])
    result = qdup.score(table, run)
    pd.testing.assert_frame_equal(result.iloc[:, :3], table)
    assert list(result)[3:] == ["prediction", "score"]
    assert list(result["prediction"]) == list(result["score"] > 0.5)
    assert qdup.score(table[:0], run).shape == (0, 5)


def test_evaluate_excludes_training_pairs_in_either_order(run, trained_metrics, pairs):
    swapped_pairs = pairs.rename(columns={"question1": "question2", "question2": "question1"})
    metrics = qdup.evaluate(run, swapped_pairs)
    assert metrics["trained_pairs_left_out"] == trained_metrics["train_pairs"]
    assert metrics["pairs"] == trained_metrics["dev_pairs"] + trained_metrics["test_pairs"]


def test_out_of_vocabulary_words_have_distinct_vectors(run):
    same_word_score, different_word_score = (
        qdup.compare("Is codingparks.com legit", f"Is {domain} legit", run)["score"]
        for domain in ("codingparks.com", "theidealmeal.com")
    )
    assert same_word_score != different_word_score


def test_shell_scores_each_two_non_blank_lines(run, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("How?\n\nWhy?\na\nb\n"))
    qdup.shell(run)
    first_line, _ = capsys.readouterr().out.splitlines()
    assert f"score {qdup.compare('How?', 'Why?', run)['score']:.3f}" in first_line


@pytest.mark.parametrize(
    "file_name",
    ["settings.json", "model.keras", "embeddings.npz", "vocabulary.json", "other_words.npz"],
)
def test_truncated_file_is_named_in_the_error(run_directory, file_name):
    path = run_directory / file_name
    path.write_bytes(path.read_bytes()[:15])
    with pytest.raises(QdupError, match=f"{file_name}: is missing or corrupt"):
        qdup.compare("a", "b", run_directory)


def test_model_with_embedded_code_is_rejected_without_executing_it(run_directory, tmp_path):
    marker_directory, model_path = tmp_path / "executed", run_directory / "model.keras"
    layer = keras.layers.Lambda(
        lambda inputs, path: __import__("os").makedirs(path, exist_ok=True) or inputs,
        arguments={"path": str(marker_directory)},
    )
    keras.Sequential([keras.Input((1,)), layer]).save(model_path)
    marker_directory.rmdir()  # created by building the model

    with pytest.raises(QdupError, match=r"model\.keras") as error_info:
        qdup.compare("a", "b", run_directory)
    assert not marker_directory.exists()
    keras_error = error_info.value.__cause__
    assert isinstance(keras_error, ValueError)
    assert "`Lambda` layer" in str(keras_error)
    assert "safe_mode=False" in str(keras_error)

    keras.saving.load_model(model_path, safe_mode=False)  # control: an unsafe load runs the code
    assert marker_directory.exists()


def test_oversized_cell_is_truncated_with_one_warning(run, write_file, capsys):
    path = write_file("pairs.csv", "question1,question2\n" + f"{'word ' * 30_000},Why?\n" * 2)
    assert qdup.score(path, run)["question1"].str.len().tolist() == [150_000] * 2
    assert len(re.findall("cut at|truncated", capsys.readouterr().err)) == 1


def test_named_labels_have_one_probability_each(snli_run):
    pair = "A teenager swims across a lake.", "A person is in the water."
    result = qdup.compare(*pair, snli_run)
    probabilities = result["probabilities"]
    assert list(probabilities) == ["entailment", "neutral", "contradiction"]
    assert sum(probabilities.values()) == pytest.approx(1)
    assert result["score"] == probabilities[result["prediction"]] == max(probabilities.values())

    (row,) = qdup.score(pd.DataFrame([pair], columns=["premise", "hypothesis"]), snli_run).values
    assert list(row) == [*pair, result["prediction"], result["score"], *probabilities.values()]


def test_evaluate_reproduces_test_metrics_and_counts_unlabelled_rows(snli_run):
    saved_metrics = json.loads(snli_run.directory.metrics.read_text())
    test_pairs = pd.read_csv(snli_run.directory.predictions)
    unlabelled_pairs = test_pairs[:2].assign(gold_label="-")
    metrics = qdup.evaluate(snli_run, pd.concat([test_pairs, unlabelled_pairs]))
    assert metrics["confusion"] == saved_metrics["test_confusion"]
    assert metrics["accuracy"] == (test_pairs["gold_label"] == test_pairs["prediction"]).mean()
    assert metrics["unlabelled_rows_skipped"] == 2
    with pytest.raises(QdupError, match=r"row 0: the label is 'yes'; \w+ one of entailment,"):
        qdup.evaluate(snli_run, test_pairs.assign(gold_label="yes"))


def test_evaluate_accepts_the_sample(run):
    metrics = qdup.evaluate(run, "sample")
    assert metrics["pairs"] + metrics["trained_pairs_left_out"] == len(run.task.build_sample())


def test_evaluate_takes_a_matcher():
    rows = [
        ("How do I reset my password?", "How can I reset my password?", 1),
        ("How do I reset my password?", "Why do cats purr?", 0),
        ("Where is my order?", "Who wrote Hamlet?", 1),
    ]
    pairs = pd.DataFrame(rows, columns=["question1", "question2", "label"])
    metrics = qdup.evaluate("english", pairs)
    assert (metrics["pairs"], metrics["accuracy"]) == (3, pytest.approx(2 / 3))
    assert qdup.evaluate("english", pairs[:2])["auc"] == 1
    assert qdup.evaluate("english", pairs[:1])["auc"] is None
