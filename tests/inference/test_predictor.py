import json
import shutil
from unittest import mock

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import qdup
from qdup.data.tokens import tokenise
from qdup.inference import graph_predictor, predictor
from qdup.models.registry import ROWS, build_model


@pytest.fixture
def rewrite_spy(monkeypatch):
    """A mock that records each trace of `call_with_rewrites`."""
    spy, call_with_rewrites = mock.Mock(), graph_predictor.call_with_rewrites

    def record_and_call(*args, **kwargs):
        spy()
        return call_with_rewrites(*args, **kwargs)

    monkeypatch.setattr(graph_predictor, "call_with_rewrites", record_and_call)
    return spy


def test_large_inputs_use_cpu_rewrites_with_equal_results(pairs, monkeypatch, rewrite_spy):
    row, tokens = "quora/word-by-word", tokenise(pairs, 100)
    keras.utils.set_random_seed(0)
    predict = predictor.Predictor(build_model(row, ROWS[row].config.replace(k=8), 10, 2))
    embeddings = np.random.default_rng(0).normal(size=(len(tokens.words), 10)).astype(np.float32)
    pair_indices = np.arange(300)[::-1]
    expected = predict(embeddings, tokens, pair_indices)
    rewrite_spy.assert_not_called()

    monkeypatch.setattr(graph_predictor, "MIN_REWRITE_PAIR_COUNT", len(pair_indices))
    assert_allclose(predict(embeddings, tokens, pair_indices), expected, atol=1e-6)
    rewrite_spy.assert_called_once()


@pytest.mark.parametrize("cpu_rewrites", [False, True])
def test_loaded_run_uses_its_cpu_rewrites_setting(
    trained_metrics, tmp_path, monkeypatch, rewrite_spy, cpu_rewrites
):
    monkeypatch.setattr(graph_predictor, "MIN_REWRITE_PAIR_COUNT", 1)
    run_path = shutil.copytree(trained_metrics["run"], tmp_path / "run")
    settings = json.loads((run_path / "settings.json").read_text())
    settings["config"]["cpu_rewrites"] = cpu_rewrites
    (run_path / "settings.json").write_text(json.dumps(settings))
    qdup.compare("Why?", "How?", run_path)
    assert rewrite_spy.called == cpu_rewrites
