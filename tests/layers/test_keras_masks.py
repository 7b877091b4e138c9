"""The layers in plain Keras models, behind `Embedding(mask_zero=True)`."""

import keras
import numpy as np
import pytest
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from qdup import layers
from tests.layers.test_validation import CASES

IDS = np.array([[1, 2, 0, 0], [3, 0, 0, 0], [4, 5, 1, 0], [2, 2, 0, 0]])
LABELS = np.array([0, 1, 1, 0])


def pad_ids(ids):
    return np.pad(ids, [(0, 0), (0, 3)])


def make_mask(length):
    return keras.ops.convert_to_tensor(np.arange(length) < np.array([[length], [2]]))


def assert_outputs_equal(actual, expected):
    keras.tree.map_structure(np.testing.assert_array_equal, actual, expected)


@pytest.mark.parametrize("name", CASES)
def test_omitted_mask_is_the_implicit_mask_or_else_full(name):
    arguments, shapes = CASES[name]
    layer, rng = getattr(layers, name)(*arguments), np.random.default_rng(0)
    mask_count = sum(spec.dtype == "bool" for spec in layer.input_specs)
    tensors = [
        keras.ops.convert_to_tensor(rng.integers(1, 4, shape) / 2, "float32")
        for shape in shapes[:-mask_count]
    ]
    masks = [make_mask(length) for _, length in shapes[-mask_count:]]
    expected = layer(*tensors, *masks)
    assert_outputs_equal(layer(*tensors), layer(*tensors, *map(keras.ops.ones_like, masks)))

    for sequence in (tensor for tensor in tensors if tensor.ndim == 3):
        set_keras_mask(sequence, make_mask(sequence.shape[1]))
    outputs = layer(*tensors)
    assert_outputs_equal(outputs, expected)
    for output in (tensor for tensor in keras.tree.flatten(outputs) if tensor.ndim == 3):
        output_mask = get_keras_mask(output).numpy()
        assert output_mask.shape == output.shape[:2]
        assert output_mask[0].all()
        assert not output_mask[1].all()


def test_functional_model_fits_ignores_padding_and_reloads(tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    embedding = keras.layers.Embedding(6, 4, mask_zero=True)
    a, b = map(embedding, inputs)
    beta, alpha, *_ = layers.SoftAlign()(a, b, a, b)
    pooled = [layers.MaskedMax()(beta), keras.layers.GlobalAveragePooling1D()(alpha)]
    model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(keras.layers.concatenate(pooled)))
    model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    losses = model.fit([IDS, IDS[::-1]], LABELS, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]

    model.save(tmp_path / "model.keras")
    restored_model = keras.saving.load_model(tmp_path / "model.keras")
    actual = restored_model([pad_ids(IDS), pad_ids(IDS[::-1])])
    np.testing.assert_allclose(actual, model([IDS, IDS[::-1]]), atol=1e-6)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_mask_is_recovered_behind_an_rnn(direction):
    rnn = keras.layers.GRU(3, return_sequences=True, go_backwards=direction == "backward")
    model = keras.Sequential(
        [
            keras.layers.Embedding(6, 4, mask_zero=True),
            keras.layers.Bidirectional(rnn) if direction == "both" else rnn,
            keras.layers.Dense(3),
            layers.MaskedMean(),
        ]
    )
    np.testing.assert_allclose(model(pad_ids(IDS)), model(IDS), atol=1e-6)


def test_nested_sequential_model_receives_the_mask_of_its_caller():
    pooling = keras.Sequential([keras.Input((None, 4)), layers.ZeroPadding(), layers.MaskedMean()])
    model = keras.Sequential([keras.layers.Embedding(6, 4, mask_zero=True), pooling])
    np.testing.assert_allclose(model(pad_ids(IDS)), model(IDS), atol=1e-6)
