"""Tests that the rewrites compute the same outputs and gradients as Keras."""

from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

from qdup.cpu_rewrites import gather_scatter
from qdup.cpu_rewrites.graph import interpret_graph
from qdup.cpu_rewrites.prefix_tree import build_prefix_tree
from qdup.cpu_rewrites.runner import call_model, call_with_rewrites
from qdup.data.batches import Batch
from qdup.data.tokens import tokenise
from qdup.inference import graph_predictor, predictor
from qdup.layers import MaskedSum, WordByWordAttention, ZeroPadding
from qdup.models.parts import make_pair_inputs
from qdup.models.registry import ROWS, build_model

BATCH_SIZE, VOCABULARY_SIZE, WIDTH, CLASS_COUNT = 20, 4, 5, 3

# Tracing costs ten times as much as eager execution. These cases cover every loop and gradient.
TRACED_CASES = {"quora/word-by-word", "bidirectional", "conv1d_same"}


@pytest.fixture(autouse=True)
def _cpu_without_xla(monkeypatch):
    """Avoids an XLA compilation per shape. test_gather_scatter.py tests the compiled kernels."""
    monkeypatch.setattr("qdup.cpu_rewrites.runner.has_gpu", lambda: False)
    for name in "_scatter_add_xla", "_sum_table_lookups_xla":
        monkeypatch.setattr(gather_scatter, name, getattr(gather_scatter, name).python_function)


def make_batch(*, random_masks=False):
    """Returns a batch with many shared prefixes. `random_masks` puts padding at any position."""
    generator = np.random.default_rng(0)
    tensors = []
    for length in 6, 4:
        mask = np.arange(length) < generator.integers(1, length + 1, (BATCH_SIZE, 1))
        if random_masks:
            mask = generator.random(mask.shape) < 0.6
        word_ids = generator.integers(1, VOCABULARY_SIZE, mask.shape) * mask
        tensors += [tf.constant(word_ids, tf.int32), tf.constant(mask)]
    return Batch(tf.range(BATCH_SIZE), *tensors)


def build_preset(row, **settings):
    return build_model(row, ROWS[row].config.replace(k=8, **settings), WIDTH, CLASS_COUNT)


def assert_rewrites_match_keras(model, batch, *, trace=False):
    generator = np.random.default_rng(1)
    for weight in model.trainable_weights:  # including biases, which are initialized to 0
        weight.assign(generator.normal(0, 0.4, weight.shape))
    embeddings = tf.constant(generator.normal(size=(VOCABULARY_SIZE, WIDTH)), tf.float32)

    def compute_output_and_gradients(call_function):
        with tf.GradientTape() as tape:
            tape.watch(embeddings)
            output = call_function(model, embeddings, batch, training=True)
            loss = tf.reduce_sum(tf.sin(3 * output)) + sum(model.losses)
        sources = [embeddings, *model.trainable_variables]
        gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
        return [output, *map(tf.convert_to_tensor, gradients)]

    traced_function = tf.function(compute_output_and_gradients, autograph=False)
    actual = (traced_function if trace else compute_output_and_gradients)(call_with_rewrites)
    expected = compute_output_and_gradients(call_model)
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        assert_allclose(actual_tensor, expected_tensor, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("row", [row for row in ROWS if ROWS[row].input_type == "vectors"])
def test_preset_outputs_and_gradients_match_keras(row):
    assert_rewrites_match_keras(
        build_preset(row, keep_prob=1), make_batch(), trace=row in TRACED_CASES
    )


@pytest.mark.parametrize("row", ["quora/two-way", "quora/decomposable", "snli/relation"])
def test_rewrites_apply_to_presets(row, monkeypatch):
    model = build_preset(row)
    for layer_type in layers.LSTM, layers.Conv1D, layers.Dropout, keras.Sequential:
        message = f"{layer_type.__name__}.call was not rewritten"
        monkeypatch.setattr(layer_type, "call", lambda *_, text=message, **__: pytest.fail(text))
    embeddings = tf.ones((VOCABULARY_SIZE, WIDTH))
    output = call_with_rewrites(model, embeddings, make_batch(), training=True)
    assert output.shape == (BATCH_SIZE, CLASS_COUNT)


class DoubledDense(layers.Dense):
    def call(self, inputs):
        return 2 * super().call(inputs)


def apply_rnn(layer, question):
    return keras.tree.flatten(layer(question.words, mask=question.mask))[-1]


def apply_conv1d(question, **options):
    return layers.Conv1D(3, 2, **options)(ZeroPadding()(*question))


# Layer configurations that no preset uses. Each maps questions a and b to a symbolic tensor.
EDGE_CASES = {
    "gru_sequence": lambda a, _: apply_rnn(layers.GRU(3, return_sequences=True), a),
    "lstm_cell_state": lambda a, _: apply_rnn(layers.LSTM(3, return_state=True), a),
    "bidirectional": lambda a, _: apply_rnn(layers.Bidirectional(layers.GRU(3)), a),
    "bidirectional_sequence": lambda a, _: apply_rnn(
        layers.Bidirectional(layers.LSTM(3, return_sequences=True)), a
    ),
    "bidirectional_sum": lambda a, _: apply_rnn(
        layers.Bidirectional(layers.GRU(3), merge_mode="sum"), a
    ),
    "go_backwards": lambda a, _: apply_rnn(
        layers.GRU(3, go_backwards=True, return_sequences=True), a
    ),
    "lstm_relu": lambda a, _: apply_rnn(layers.LSTM(3, activation="relu"), a),
    "gru_reset_before": lambda a, _: apply_rnn(layers.GRU(3, reset_after=False), a),
    "stacked_rnns": lambda a, _: layers.LSTM(2)(
        apply_rnn(layers.GRU(3, return_sequences=True), a), mask=a.mask
    ),
    "conv1d_valid": lambda a, _: apply_conv1d(a),
    "conv1d_same": lambda a, _: apply_conv1d(a, padding="same"),
    "conv1d_dilated": lambda a, _: apply_conv1d(a, padding="same", dilation_rate=2),
    "dense_subclass": lambda a, _: DoubledDense(3)(layers.concatenate([a.words, a.words])),
    "activity_regularizer": lambda a, _: layers.Dense(3, activity_regularizer="l2")(a.words),
    "concatenate_time_axis": lambda a, b: layers.concatenate([a.words, b.words], axis=1),
    "unmasked_dense": lambda a, _: layers.Dense(3, "tanh")(layers.concatenate([a.words, a.words])),
    "masked_sum": lambda a, _: MaskedSum()(*a),
    "keyword_mask": lambda a, _: MaskedSum()(a.words, **{MaskedSum.input_specs[1].name: a.mask}),
}


@pytest.mark.parametrize("case_name", EDGE_CASES)
def test_edge_case_matches_keras_with_random_masks(case_name):
    a, b = make_pair_inputs(WIDTH)
    model = keras.Model([*a, *b], EDGE_CASES[case_name](a, b))
    assert_rewrites_match_keras(
        model, make_batch(random_masks=True), trace=case_name in TRACED_CASES
    )


@pytest.mark.parametrize("output_index", [0, 1], ids=["r", "alpha"])
def test_word_by_word_rewrite_matches_layer(output_index):
    a, b = make_pair_inputs(WIDTH)
    output = WordByWordAttention()(a.words, b.words, a.mask, b.mask)[output_index]
    assert_rewrites_match_keras(keras.Model([*a, *b], output), make_batch(random_masks=True))


def test_interpret_graph_calls_shared_dropout_in_keras_order():
    def build_compiled_model():
        inputs, dropout = keras.Input((50,)), layers.Dropout(0.5, seed=0)
        outputs = [dropout(inputs), dropout(2 * inputs) + 1, dropout(dropout(inputs))]
        model = keras.Model(inputs, outputs)
        model.compile("adam", "mse")
        return model

    def call_operation(operation, *args, **kwargs):
        call_counts[type(operation)] += 1
        options = {"training": True} if isinstance(operation, layers.Dropout) else {}
        return operation(*args, **kwargs | options)

    inputs, model, call_counts = tf.ones((2, 50)), build_compiled_model(), Counter()
    actual = tf.function(lambda: interpret_graph(model, inputs, call_operation), autograph=False)()
    assert_array_equal(actual, build_compiled_model()(inputs, training=True))
    assert call_counts[layers.Dropout] == 4


def test_prefix_tree_shares_prefixes_and_has_no_padding_nodes():
    token_ids = tf.constant([[1, 2, 3], [1, 2, 0], [2, 1, 3], [1, 3, 0]])
    tree = build_prefix_tree(token_ids, token_ids > 0, root_count=1)
    assert tree.level_sizes.numpy().tolist() == [2, 3, 2]
    assert tree.node_ids[1, 1] == tree.node_ids[1, 2] == tree.node_ids[0, 1]


@pytest.mark.parametrize("is_nested", [False, True])
def test_dropout_resamples_at_its_rate_and_only_in_training(is_nested):
    (a, b), dropout = make_pair_inputs(500), layers.Dropout(0.8, seed=0)
    dropout = keras.Sequential([dropout]) if is_nested else dropout
    model, embeddings = keras.Model([*a, *b], dropout(a.words)), tf.ones((VOCABULARY_SIZE, 500))
    first_output, second_output, inference_output = (
        call_with_rewrites(model, embeddings, make_batch(), training=training).numpy()
        for training in (True, True, False)
    )
    assert_allclose(np.unique(first_output), [0, 5], rtol=1e-4)
    assert (first_output > 0).mean() == pytest.approx(0.2, abs=0.01)
    assert (first_output * second_output > 0).mean() == pytest.approx(0.04, abs=0.01)
    assert (inference_output == 1).all()


@pytest.mark.parametrize("random_masks", [False, True])
def test_packed_dropout_preserves_unmasked_sum_over_zero_padding(random_masks):
    (a, b), batch = make_pair_inputs(500), make_batch(random_masks=random_masks)
    vectors = layers.Dropout(0.5, seed=0)(a.words)
    sums = keras.ops.stack([keras.ops.sum(vectors, axis=1), MaskedSum()(vectors, a.mask)])
    model = keras.Model([*a, *b], sums)
    embeddings = tf.pad(tf.ones((VOCABULARY_SIZE - 1, 500)), [[1, 0], [0, 0]])  # id 0 is padding
    with tf.GradientTape() as tape:
        tape.watch(embeddings)
        unmasked_sum, masked_sum = call_with_rewrites(model, embeddings, batch, training=True)
    gradient = tape.gradient(unmasked_sum, embeddings)

    assert_array_equal(unmasked_sum, masked_sum)
    # Inverted dropout preserves the mean, and each unmasked word is a vector of ones.
    assert_allclose(np.mean(unmasked_sum, axis=1), np.sum(batch.a_mask, axis=1), rtol=0.15)
    assert_array_equal(np.sum(gradient[1:], axis=0), np.sum(unmasked_sum, axis=0))


def test_predictor_scores_match_with_and_without_rewrites(pairs, monkeypatch):
    tokens = tokenise(pairs.head(30), 10)
    embeddings = np.random.default_rng(0).normal(size=(len(tokens.words), WIDTH)).astype("float32")
    predict = predictor.Predictor(build_preset("quora/bow"))
    expected = predict(embeddings, tokens, np.arange(30))
    monkeypatch.setattr(graph_predictor, "MIN_REWRITE_PAIR_COUNT", 1)
    assert_allclose(predict(embeddings, tokens, np.arange(30)), expected, atol=1e-6)
