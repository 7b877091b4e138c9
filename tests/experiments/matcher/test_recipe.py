"""Trains a small head, and exports it to ONNX."""

import numpy as np

import qdup
from experiments.matcher import fitting, recipe
from experiments.matcher.embeddings import embed_pair_tokens
from experiments.matcher.written_pairs import read_topics
from qdup.data.corpus import load_corpus
from qdup.inference.predictor import Predictor

COMPARED_PAIR_COUNT = 50


def test_exported_head_matches_keras_outputs(matcher, tmp_path, monkeypatch):
    training_topics, dev_topics = read_topics()
    small_topic = training_topics[0][:3]
    monkeypatch.setattr(recipe, "read_topics", lambda: ([small_topic], dev_topics))
    monkeypatch.setattr(fitting, "STAGES", fitting.STAGES[:1])
    small_recipe = recipe.RECIPES["english"]._replace(
        max_quora_pairs=100, pairs_per_edit=3, pairs_per_lexicon_line=1
    )
    corpus = load_corpus("sample", matcher.task)
    pairs = recipe.build_training_pairs(small_recipe, corpus, matcher.encoder)
    tokens, embedding_table = embed_pair_tokens(matcher.encoder, pairs)
    fitted = fitting.train_head(
        pairs, tokens, embedding_table, fitting.CONFIG.replace(k=8, epochs=1)
    )
    settings = matcher.settings._replace(
        cosine_slope=fitted.slope, cosine_midpoint=fitted.cosine_midpoint
    )
    fitting.export_matcher(fitted.head, settings, tmp_path)

    expected = Predictor(fitted.head.training_model)(
        embedding_table, tokens, np.arange(COMPARED_PAIR_COUNT)
    )
    exported_matcher = qdup.load(tmp_path)
    with exported_matcher.encode_pairs(pairs[:COMPARED_PAIR_COUNT]) as (encoded, pair_indices):
        features = exported_matcher.compute_features(encoded, encoded, pair_indices)
    np.testing.assert_allclose(features[:, :3], expected, atol=0.02)
