"""`KerasTrainStep` against `RowwiseTrainStep`, and the graph that it would run on a GPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.python.framework import kernels

from qdup import QdupError
from qdup.inference.padding import is_recurrent
from qdup.layers import WordByWordAttention
from qdup.models.registry import ROWS, build_model
from qdup.runtime.device_errors import report_device_errors
from qdup.runtime.devices import Gpu
from qdup.runtime.strategy import FIT_BATCH_SPEC
from qdup.training.cpu.train_step import RowwiseTrainStep
from qdup.training.factory import get_replicas
from qdup.training.keras_step import KerasTrainStep
from qdup.training.trainer import Trainer

EMBEDDING_DIM = 10
ROW_BY_BUILDER = {row.builder: name for name, row in reversed(ROWS.items())}
# Covers L2, the schedule, clipping, averaging, and a last batch of 10 pairs.
CONFIG = ROWS["quora/bow"].config.replace(
    k=8, keep_prob=1, epochs=2, batch_size=30, warm_up=0.2, clip_norm=0.5, average_weights=True
)


@pytest.fixture(scope="module")
def make_step(data):
    def build_step(step_class, row="quora/bow", config=CONFIG, width=EMBEDDING_DIM):
        keras.utils.set_random_seed(0)
        embeddings = np.random.default_rng(0).normal(0, 0.3, (len(data.tokens.words), width))
        replicas = [get_replicas()] if step_class is KerasTrainStep else []
        model = build_model(row, config, width, 2)
        return step_class(model, embeddings.astype(np.float32), data, config, *replicas)

    return build_step


@pytest.fixture(scope="module")
def steps(make_step):
    """A step of each class, and their common initial state. Tests restore what they need."""
    keras_step, rowwise_step = make_step(KerasTrainStep), make_step(RowwiseTrainStep)
    return keras_step, rowwise_step, rowwise_step.get_state()


def train_epoch(step, data):
    step.begin_epoch()
    batches = data.make_batches(CONFIG, 1)
    step_metrics = np.hstack(list(step.train_batches(batches)))
    return step_metrics, step.end_epoch(len(batches))


def assert_states_close(actual, expected):
    assert list(actual) == list(expected)
    for name in expected:
        assert_allclose(actual[name], expected[name], atol=2e-5, rtol=1e-4, err_msg=name)


def test_both_steps_have_the_same_update_metrics_and_state(steps, data):
    *both_steps, initial_state = steps
    results = []
    for step in both_steps:
        step.set_state(initial_state)
        results.append(train_epoch(step, data))
    (actual_metrics, actual_means), (expected_metrics, expected_means) = results

    _, l2_penalties, _, gradient_norms = expected_metrics
    assert gradient_norms.max() > CONFIG.clip_norm
    assert l2_penalties.min() > 0
    assert_allclose(actual_metrics, expected_metrics, rtol=1e-4)
    assert_allclose(actual_means, expected_means, rtol=1e-5)
    assert_states_close(*(step.get_state() for step in both_steps))


def test_a_checkpoint_from_within_an_epoch_resumes_with_the_other_step(steps, data):
    keras_step, rowwise_step, initial_state = steps
    batches = data.make_batches(CONFIG, 1)
    rowwise_step.set_state(initial_state)
    list(rowwise_step.train_batches(batches[:3]))
    keras_step.set_state(rowwise_step.get_state())
    for step in keras_step, rowwise_step:
        list(step.train_batches(batches[3:]))
        step.end_epoch(len(batches))
    assert_states_close(keras_step.get_state(), rowwise_step.get_state())


def test_clipping_bounds_the_first_moment(steps, data):
    keras_step, _, initial_state = steps
    keras_step.set_state(initial_state)
    (step_metrics,) = keras_step.train_batches([data.train_indices[:2]])
    moments = keras_step.training_model.optimizer.variables[-2 * 9 :: 2]  # 8 weights and the table
    applied_norm = np.sqrt(sum(np.sum(m.numpy() ** 2) for m in moments)) / (1 - CONFIG.beta_1)
    assert step_metrics.gradient_norm[0] > CONFIG.clip_norm
    assert applied_norm == pytest.approx(CONFIG.clip_norm, rel=1e-3)


def test_a_non_finite_loss_is_one_line(steps, data):
    keras_step, _, initial_state = steps
    keras_step.set_state(initial_state | {"embeddings/0": initial_state["embeddings/0"] * np.nan})
    with pytest.raises(
        QdupError, match=r"^the loss .* not finite at batch 1 of epoch 1; no update"
    ):
        Trainer(keras_step, data, CONFIG).fit()


def test_out_of_memory_is_one_line():
    expected = r"^ran out of memory \(CPU: .*lower --batch-tokens[^\n]*$"
    with pytest.raises(QdupError, match=expected), report_device_errors():
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating\na tensor")


@pytest.mark.parametrize(
    ("row", "overrides"),
    [*((row, {}) for row in ROW_BY_BUILDER.values()), ("quora/lstm", {"bidirectional": True})],
    ids=str,
)
def test_every_operation_has_a_gpu_kernel(make_step, monkeypatch, row, overrides):
    """Traces one step as if a GPU were present, without executing it."""
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    monkeypatch.setattr("qdup.runtime.devices.list_gpus", lambda: [Gpu("test", 9)])
    if row != "quora/bow":  # the optimizer is the same for every row, and is slow to trace
        monkeypatch.setattr(keras.optimizers.Adam, "apply", lambda *_: None)
    config = ROWS[row].config.replace(k=4, **overrides)
    step = make_step(KerasTrainStep, row, config, 1 if "lexicalized" in row else 4)
    function = tf.function(step.training_model.train_step, autograph=False)
    graph = function.get_concrete_function(FIT_BATCH_SPEC).graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]

    # A string constant is the message of an assertion, which stays in host memory.
    nodes = [node for node in nodes if node.attr["dtype"].type != tf.string.as_datatype_enum]
    assert {node.op for node in nodes if not has_gpu_kernel(node)} == set()
    uses_cudnn = any("CudnnRNN" in node.op for node in nodes)
    assert uses_cudnn == is_recurrent(step.model)
    assert step.training_model.jit_compile == (not uses_cudnn)


def has_gpu_kernel(node):
    """Returns whether a GPU kernel accepts the dtypes of `node`."""
    return any(
        kernel.device_type in ("GPU", "DEFAULT")
        and all(
            node.attr[constraint.name].type in constraint.allowed_values.list.type
            for constraint in kernel.constraint
            if node.attr[constraint.name].type
        )
        for kernel in kernels.get_registered_kernels_for_op(node.op).kernel
    )


def test_word_by_word_attention_and_its_gradient_compile_under_xla():
    layer = WordByWordAttention()
    vectors, mask = tf.random.normal((2, 5, 4), seed=0), tf.sequence_mask([5, 3])

    def compute_gradients(vectors, mask):
        with tf.GradientTape() as tape:
            r, _ = layer(vectors, vectors, mask, mask)
        return tape.gradient(r, layer.trainable_variables)

    expected = compute_gradients(vectors, mask)
    signature = [tf.TensorSpec([None, None, 4]), tf.TensorSpec([None, None], tf.bool)]
    compiled = tf.function(compute_gradients, signature, autograph=False, jit_compile=True)
    for actual_gradient, expected_gradient in zip(compiled(vectors, mask), expected, strict=True):
        assert_allclose(actual_gradient, expected_gradient, atol=1e-5)
