import keras
import numpy as np
import pytest
import tensorflow as tf

from qdup.models.registry import ROWS, build_model
from qdup.training.precision import list_sublayers, use_bfloat16

ROW_BY_BUILDER = {row.builder: name for name, row in reversed(ROWS.items())}


@pytest.mark.parametrize("row", ROW_BY_BUILDER.values())
def test_bfloat16_approximates_float32_and_is_reverted_on_exit(row):
    keras.utils.set_random_seed(0)
    model = build_model(row, ROWS[row].config.replace(k=8), 1, 3)
    vectors = np.random.default_rng(0).normal(size=(2, 4, 1)).astype(np.float32)
    inputs = [tf.constant(vectors), tf.ones((2, 4), tf.bool)] * 2
    expected, expected_config = model(inputs), model.to_json()
    with use_bfloat16(model):
        actual = model(inputs)
    assert actual.dtype == tf.float32
    np.testing.assert_allclose(actual, expected, atol=0.02)
    np.testing.assert_array_equal(model(inputs), expected)
    assert model.to_json() == expected_config


def test_bfloat16_applies_to_nested_layers_but_not_to_the_output_layer():
    rnn, output_layer = keras.layers.Bidirectional(keras.layers.LSTM(2)), keras.layers.Dense(2)
    model = keras.Sequential([keras.Input((3, 1)), keras.Sequential([rnn]), output_layer])
    cell = rnn.backward_layer.cell
    assert list_sublayers(model).count(cell) == 1
    with use_bfloat16(model):
        assert (cell.compute_dtype, output_layer.compute_dtype) == ("bfloat16", "float32")
