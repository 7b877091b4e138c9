"""Checks a user's builder on a small batch, so that a mistake is reported before training."""

import dataclasses
import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

import keras
import numpy as np

from qdup.errors import QdupError
from qdup.inference.model_migration import load_model
from qdup.io.hashing import hash_json
from qdup.models.config import Config
from qdup.models.parts import make_pair_inputs
from qdup.models.user_code import (
    CUSTOM_LAYERS,
    UserBuilder,
    find_custom_layers,
    hash_source,
    report_user_errors,
)
from qdup.runtime.devices import is_tensorflow_backend

QUESTION_LENGTHS = [5, 2, 3], [1, 4, 2]  # of each side of the batch's three pairs
TOLERANCE = 1e-3  # above the rounding error of TF32 on a GPU
# These keys of a serialized model depend on how its builder was imported, or on the process.
UNSTABLE_KEYS = "module", "shared_object_id"


def validate_builder(
    builder: UserBuilder, config: Config, width: int, class_count: int
) -> UserBuilder:
    """Builds a model, runs it, saves it and reloads it. It resets Keras's global state.

    Args:
        builder: The user's builder. Its model's layers are added to `CUSTOM_LAYERS`.
        config: The hyperparameters.
        width: The width of a word vector.
        class_count: The number of labels.

    Returns:
        `builder` with its fingerprint.

    Raises:
        QdupError: The builder raises an exception, or its model violates the builders' contract.
    """
    keras.backend.clear_session(free_memory=False)  # restarts the automatic layer names
    keras.utils.set_random_seed(config.seed)
    a, b = make_pair_inputs(width)
    with report_user_errors(builder.path, builder.name), warnings.catch_warnings(action="ignore"):
        model = builder.function(config, a, b, class_count)
        mistake = (
            _check_structure(model, [*a, *b], class_count)
            or _check_outputs(model, config)
            or _check_gradients(model)
        )
        if mistake:
            raise QdupError(f"{builder.name}: {mistake}")
        CUSTOM_LAYERS.update(custom_layers := find_custom_layers(model))
        _check_reloading(model, builder)
    graph = json.loads(model.to_json(), object_hook=_drop_unstable_keys)
    layer_hashes = {name: hash_source(cls) for name, cls in custom_layers.items()}
    fingerprint = hash_json([graph, layer_hashes])
    return dataclasses.replace(builder, fingerprint=fingerprint, layer_hashes=layer_hashes)


def _check_structure(model: Any, inputs: list[Any], class_count: int) -> str | None:
    """Returns the mistake in the type, inputs, output shape or layers of `model`, or None."""
    advice = "return classifier(a, b, features, class_count), from qdup.models.parts"
    if not isinstance(model, keras.Model) or not isinstance(model, keras.Function):
        return f"returned {type(model).__name__}, not a functional keras.Model; {advice}"
    if not isinstance(model.input, list | tuple) or [*map(id, model.input)] != [*map(id, inputs)]:
        return f"the model's inputs must be [a.words, a.mask, b.words, b.mask]; {advice}"
    if (shape := model.output_shape) != (None, class_count):
        return (
            f"the model's output has the shape {shape}; expected (None, {class_count}), "
            f"one probability per label; pool over the tokens, and {advice}"
        )
    if not model.trainable_weights:
        return f"the model has no trainable weights; {advice}"
    return None


def _check_outputs(model: keras.Model, config: Config) -> str | None:
    """Returns the mistake in the values that `model` computes, or None."""
    probabilities = _predict_batch(model, padded_length=5)
    if not np.isfinite(probabilities).all():
        return "the model's output contains NaN or infinity; check its divisions and logarithms"
    if probabilities.min() < 0 or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-2):
        return "the model's outputs must be probabilities that sum to 1; end it with a softmax"
    padded_probabilities = _predict_batch(model, padded_length=8)
    if config.cpu_rewrites and not np.allclose(probabilities, padded_probabilities, atol=TOLERANCE):
        return (
            "the model reads padding, so a pair's score would depend on its batch; pass the masks, "
            "as in MaskedMax()(x, a.mask), LSTM(k)(x, mask=a.mask) or "
            "Conv1D(...)(ZeroPadding()(x, a.mask)), or train it as it is with --no-cpu-rewrites"
        )
    return None


def _check_gradients(model: keras.Model) -> str | None:
    """Traces `model` as the TensorFlow train steps do. Returns a weight's mistake, or None."""
    if not is_tensorflow_backend():
        return None
    import tensorflow as tf

    unused_paths: list[str] = []

    @tf.function(autograph=False)
    def trace_gradients(*inputs: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(list(inputs), training=True)) + sum(model.losses)
        weights = model.trainable_weights
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            if gradient is None:
                unused_paths.append(weight.path)

    input_specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in model.inputs]
    trace_gradients.get_concrete_function(*input_specs)
    if unused_paths:
        return f"the weight {unused_paths[0]} has no gradient; use it, or set trainable=False"
    return None


def _check_reloading(model: keras.Model, builder: UserBuilder) -> None:
    """Raises `QdupError` unless `model` has the same output after it is saved and loaded."""
    subject = f"{builder.name}: the model can't be saved and reloaded"
    if '"__lambda__"' in model.to_json():
        raise QdupError(
            f"{subject}, since a lambda would be stored as code; apply keras.ops to the tensors "
            "directly, or subclass keras.Layer"
        )
    with tempfile.TemporaryDirectory() as directory, report_user_errors(builder.path, subject):
        model.save(path := Path(directory, "model.keras"))
        try:
            reloaded_model = load_model(path)
        except QdupError as error:
            raise QdupError(
                f"{subject}; decorate its custom classes and functions with "
                "@keras.saving.register_keras_serializable()"
            ) from error
    if not np.allclose(_predict_batch(reloaded_model), _predict_batch(model), atol=TOLERANCE):
        raise QdupError(
            f"{subject} with the same output; return each constructor argument of a custom layer "
            "from its get_config, and use random numbers only in training"
        )


def _predict_batch(model: keras.Model, padded_length: int = 5) -> np.ndarray:
    """Runs `model` on three random pairs. Their tokens don't depend on `padded_length`."""
    inputs: list[np.ndarray] = []
    for side_index, lengths in enumerate(QUESTION_LENGTHS):
        shape = padded_length + side_index, len(lengths), model.inputs[0].shape[-1]
        words = np.random.default_rng(side_index).normal(0, 0.4, shape).astype(np.float32)
        inputs += words.swapaxes(0, 1), np.arange(shape[0]) < np.array(lengths)[:, None]
    return np.asarray(keras.ops.convert_to_numpy(model(inputs, training=False)), np.float32)


def _drop_unstable_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in UNSTABLE_KEYS}
