"""`RowwiseTrainStep` against dense Keras training, and its optional features."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from qdup.data.batches import make_dataset
from qdup.inference import graph_predictor, predictor
from qdup.models.config import Config
from qdup.models.registry import ROWS, build_model
from qdup.training.adam import EPSILON
from qdup.training.cpu.train_step import RowwiseTrainStep
from qdup.training.schedule import compute_learning_rates
from qdup.training.trainer import Trainer

EMBEDDING_DIM = 10


@pytest.fixture(scope="module")
def embeddings(data):
    shape = len(data.tokens.words), EMBEDDING_DIM
    return np.random.default_rng(0).normal(0, 0.3, shape).astype(np.float32)


@pytest.fixture
def make_trainer(data, embeddings):
    """A function that returns a small seeded trainer of `row`, with 5 batches per epoch."""

    def build_trainer(row, **overrides):
        config = ROWS[row].config.replace(**{"k": 8, "batch_size": 20, "epochs": 1} | overrides)
        keras.utils.set_random_seed(0)
        model = build_model(row, config, EMBEDDING_DIM, 2)
        return Trainer(RowwiseTrainStep(model, embeddings, data, config), data, config)

    return build_trainer


def flatten_weights(model):
    return np.concat([weight.numpy().ravel() for weight in model.trainable_weights])


def test_updates_equal_keras_adam_on_a_dense_gradient(make_trainer, data, embeddings):
    """Covers repeated words, padding, L2, the learning rate schedule and both optimizers."""
    schedule = {"warm_up": 0.2, "decay": True}
    trainer = make_trainer("quora/bow", keep_prob=1, l2=0.01, epochs=3, batch_size=4, **schedule)
    config, train_step = trainer.config, trainer.train_step
    rate_factors = iter(np.concat([np.arange(1, 16) / 15, np.arange(60, 0, -1) / 60]))  # 75 steps
    reference_model = build_model("quora/bow", config, EMBEDDING_DIM, 2)
    reference_model.set_weights(train_step.model.get_weights())
    reference_embeddings = keras.Variable(embeddings)
    variables = [reference_embeddings, *reference_model.trainable_variables]
    optimizer = keras.optimizers.Adam(config.learning_rate, config.beta_1, config.beta_2, EPSILON)

    @tf.function(autograph=False, input_signature=[make_dataset(data.tokens, [[0]]).element_spec])
    def train_reference(batch):
        with tf.GradientTape() as tape:
            vectors_a, vectors_b = (
                tf.one_hot(token_ids, len(embeddings)) @ reference_embeddings
                for token_ids in (batch.a_ids, batch.b_ids)
            )
            outputs = reference_model([vectors_a, batch.a_mask, vectors_b, batch.b_mask])
            class_ids = tf.gather(data.class_ids, batch.pair_indices)
            pair_losses = keras.losses.sparse_categorical_crossentropy(class_ids, outputs)
            loss = tf.reduce_mean(pair_losses) + sum(reference_model.losses)
        optimizer.apply(tape.gradient(loss, variables), variables)

    trainer.fit()
    for epoch in 1, 2, 3:
        for batch in make_dataset(data.tokens, data.make_batches(config, epoch)):
            optimizer.learning_rate = config.learning_rate * next(rate_factors)
            train_reference(batch)

    expected = reference_embeddings.numpy()
    error_norm = np.linalg.norm(train_step.embeddings.numpy() - expected)
    assert error_norm < 0.002 * np.linalg.norm(expected - embeddings)
    assert_allclose(flatten_weights(train_step.model), flatten_weights(reference_model), atol=1e-4)


def test_learning_rate_is_constant_by_default(data):
    config = Config(epochs=2, batch_size=20)
    assert compute_learning_rates(config, data).tolist() == [config.learning_rate] * 10


def test_disabling_cpu_rewrites_gives_the_same_update(make_trainer, data, monkeypatch):
    monkeypatch.setattr(graph_predictor, "MIN_REWRITE_PAIR_COUNT", 1)
    enabled, disabled = (
        make_trainer("quora/bow", keep_prob=1, cpu_rewrites=value) for value in (True, False)
    )
    initial_weights = flatten_weights(enabled.train_step.model)
    enabled.fit()
    expected_probabilities = enabled.train_step.predict(data.train_indices)
    for module in "qdup.training.cpu.train_step", "qdup.inference.graph_predictor":
        monkeypatch.setattr(f"{module}.call_with_rewrites", None)  # a call raises TypeError
    disabled.fit()

    expected, actual = enabled.train_step, disabled.train_step
    assert np.abs(flatten_weights(expected.model) - initial_weights).max() > 1e-3
    assert_allclose(flatten_weights(actual.model), flatten_weights(expected.model), atol=1e-5)
    assert_allclose(actual.embeddings, expected.embeddings, atol=1e-5)
    assert_allclose(actual.predict(data.train_indices), expected_probabilities, atol=1e-5)


def test_averaged_epoch_ends_with_the_mean_of_the_unaveraged_steps(make_trainer, data):
    settings = {"learning_rate": 0.01, "epochs": 2, "tune_embeddings": False}
    reference = make_trainer("quora/bow", **settings)
    first_epoch, second_epoch = (data.make_batches(reference.config, epoch) for epoch in (1, 2))
    step_weights = []
    for batch in first_epoch + second_epoch:
        assert len(list(reference.train_step.train_batches([batch]))) == 1
        step_weights.append(flatten_weights(reference.train_step.model))

    averaged = make_trainer("quora/bow", average_weights=True, **settings)
    averaged.fit()
    actual = flatten_weights(averaged.train_step.model)
    assert_allclose(actual, np.mean(step_weights[len(first_epoch) :], axis=0), atol=1e-5)
    assert not np.allclose(actual, step_weights[-1], atol=1e-3)


def test_batch_norm_statistics_are_those_of_the_training_set(data, embeddings):
    inputs = [
        keras.Input(shape, dtype=dtype)
        for shape, dtype in [((None, EMBEDDING_DIM), "float32"), ((None,), "bool")] * 2
    ]
    features = inputs[0][:, 0] + inputs[2][:, 0]
    for mask in inputs[1::2]:
        features += keras.ops.sum(keras.ops.cast(mask, "float32"), axis=1, keepdims=True)
    norm_layers = [keras.layers.BatchNormalization() for _ in range(2)]
    for layer in norm_layers:
        features = keras.layers.Dense(2)(layer(features))
    model = keras.Model(inputs, keras.layers.Softmax()(features))
    config = ROWS["snli/relation"].config.replace(
        epochs=1, early_stopping_epochs=0, batch_size=20, bfloat16=False, cpu_rewrites=False
    )
    Trainer(RowwiseTrainStep(model, embeddings, data, config), data, config).fit()

    predict_inputs = predictor.Predictor(keras.Model(inputs, norm_layers[-1].input))
    layer_inputs = predict_inputs(embeddings, data.tokens, data.train_indices)
    assert_allclose(norm_layers[-1].moving_mean, layer_inputs.mean(axis=0), atol=1e-5)
    assert_allclose(norm_layers[-1].moving_variance, layer_inputs.var(axis=0), atol=1e-5)
