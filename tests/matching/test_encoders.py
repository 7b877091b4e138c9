"""The static encoder of `--model fast`, and the choice of an encoder's device."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import qdup
from qdup.data import questions
from qdup.io.hub_files import ENCODER_FILES, FAST_ENCODER_NAME, fetch_model_files
from qdup.matching import encoder_loading, onnx_runtime
from qdup.matching.encoder import Encoder

TEXTS = ["how do i reset my password?", "why do cats purr?"]


def test_static_embedding_is_the_normalized_sum_of_token_vectors():
    encoder = qdup.load("fast").encoder
    [weights_path] = fetch_model_files(FAST_ENCODER_NAME, ENCODER_FILES[:1], "")
    tokens = "why", "do", "cats", "sleep", "?"
    token_ids = [*map(encoder.tokenizer.tokenizer.token_to_id, tokens)]
    expected = load_file(weights_path)["embeddings"][token_ids].sum(axis=0)
    [actual] = encoder.embed_texts(["why do cats sleep?"])
    np.testing.assert_allclose(actual, expected / np.linalg.norm(expected), atol=1e-6)


def test_fast_matcher_groups_rewordings_and_separates_near_misses():
    texts = [
        "How do I reset my password?",
        "How can I reset my password?",
        "How do I convert Word to PDF?",
        "How do I convert PDF to Word?",
        "",
        "\N{CAT FACE}",
    ]
    assert qdup.find(texts, model="fast")["group"].tolist() == [1, 1, 2, 3, 4, 5]


def test_only_the_fast_matcher_has_the_higher_row_limit(monkeypatch):
    monkeypatch.setattr(questions, "MAX_ROWS", 1)
    assert len(qdup.find(TEXTS, model="fast")) == len(TEXTS)
    with pytest.raises(qdup.QdupError, match="limit of 1 rows"):
        qdup.find(TEXTS)


def test_gpu_graph_matches_the_quantized_one(matcher, monkeypatch):
    monkeypatch.setattr(onnx_runtime, "GPU_PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(encoder_loading, "has_gpu", lambda: True)
    actual = Encoder(matcher.settings.encoder).embed_texts(TEXTS)
    monkeypatch.undo()
    cosines = np.vecdot(actual, matcher.encoder.embed_texts(TEXTS))
    assert ((cosines > 0.99) & (cosines < 0.99999)).all()


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_unusable_gpu_falls_back_to_the_quantized_graph(matcher, monkeypatch, capsys):
    expected = matcher.encoder.embed_texts(TEXTS)
    monkeypatch.setattr(encoder_loading, "has_gpu", lambda: True)
    np.testing.assert_array_equal(Encoder(matcher.settings.encoder).embed_texts(TEXTS), expected)
    assert not capsys.readouterr().out
