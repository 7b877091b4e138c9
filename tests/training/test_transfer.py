"""`init_from`: the initial weights, the vocabulary, and the pairs that are held out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qdup
from qdup import QdupError
from qdup.data.pairs import hash_pairs
from qdup.data.samples import build_answer_sample, build_snli_sample
from qdup.inference.run_directory import RunDirectory
from qdup.io.serialization import read_arrays
from qdup.training.job import plan_job


def plan_child_job(parent, row, data, vectors=None, **overrides):
    return plan_job(row, data, vectors, None, overrides, init_from=parent.directory.path)


def build_child_model(parent, row, data):
    job = plan_child_job(parent, row, data)
    inputs = job.read_inputs()
    return *job.build_initial_model(inputs), inputs.tokens.words


def test_same_data_continues_with_every_weight(run, pairs):
    model, embeddings, _ = build_child_model(run, "quora/bow", pairs)
    assert_array_equal(embeddings, run.model.embeddings)
    parent_weights = run.model.predict.model.get_weights()
    for weight, parent_weight in zip(model.get_weights(), parent_weights, strict=True):
        assert_array_equal(weight, parent_weight)


def test_other_vocabulary_and_labels_replace_only_the_output_layer(run, capsys):
    model, embeddings, words = build_child_model(run, "wikiqa/bow", build_answer_sample())
    assert {"Tokyo", "Python"} <= set(words)
    assert_array_equal(embeddings, run.model.lookup_embeddings(words))
    parent_weights = run.model.predict.model.get_weights()
    is_copied = list(map(np.array_equal, model.get_weights(), parent_weights, strict=True))
    assert is_copied == [True] * 6 + [False] * 2
    assert "except for softmax" in capsys.readouterr().err


def test_reordered_labels_keep_their_output_weights(snli_run):
    model, _, _ = build_child_model(snli_run, "quora/bow", build_snli_sample())  # sorts the labels
    parent_kernel = snli_run.model.predict.model.get_weights()[-2]
    assert_array_equal(model.get_weights()[-2], parent_kernel[:, [2, 0, 1]])


def test_parents_training_pairs_are_not_held_out(run, pairs):
    job = plan_child_job(run, "quora/bow", pairs[::-1])  # the same pairs in another split
    held_out_pairs = job.corpus.pairs.iloc[[*job.corpus.dev, *job.corpus.test]]
    assert len(held_out_pairs) > 0
    assert not np.isin(hash_pairs(held_out_pairs), job.parent.pair_hashes).any()
    is_trained = np.isin(hash_pairs(pairs), job.parent.pair_hashes)
    with pytest.raises(QdupError, match="was trained on every dev or test pair"):
        plan_child_job(run, "quora/bow", pairs[is_trained])


def test_incompatible_parent_is_rejected(run, pairs, write_file):
    with pytest.raises(QdupError, match="is a run of quora/bow, which can't initialize quora/lstm"):
        plan_child_job(run, "quora/lstm", pairs)
    with pytest.raises(QdupError, match="its weights depend on random"):
        plan_child_job(run, "quora/bow", pairs, write_file("vectors.txt", "a 1 2"))
    job = plan_child_job(run, "quora/bow", pairs, k=5)
    with pytest.raises(QdupError, match="has no layer with the name and shape"):
        job.build_initial_model(job.read_inputs())


def test_transfer_to_answer_selection_with_named_columns(run, tmp_path):
    table = build_answer_sample().set_axis(["faq", "reply", "is_helpful"], axis="columns")
    options = {"text_columns": ["faq", "reply"], "label_column": "is_helpful", "epochs": 3}
    metrics = qdup.train("wikiqa/bow", table, out=tmp_path, init_from=run.directory.path, **options)
    assert metrics["dev_map"] == max(entry["dev_map"] for entry in metrics["history"])
    assert (metrics["test_answerable_questions"], metrics["config"]["k"]) == (12, 16)

    directory = RunDirectory(tmp_path)
    for held_out_source in table, directory.predictions:  # the run remembers its columns
        assert qdup.evaluate(tmp_path, held_out_source)["map"] > 1 / 3
    assert qdup.evaluate(tmp_path, directory.predictions)["mrr"] == metrics["test_mrr"]
    parent_hashes = read_arrays(run.directory.trained_pairs)["keys"]
    assert np.isin(parent_hashes, read_arrays(directory.trained_pairs)["keys"]).all()
    with pytest.raises(QdupError, match="contains a run with initial weights from"):
        qdup.train("wikiqa/bow", table, "random", out=tmp_path, k=16, **options)
