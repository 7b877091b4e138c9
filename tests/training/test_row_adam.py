import keras
import numpy as np
import pytest
import tensorflow as tf

from qdup.models.config import Config
from qdup.training.adam import EPSILON
from qdup.training.cpu.row_adam import RowAdam

STEP_COUNT, ROW_COUNT, MAX_USED_ID = 1000, 200, 190


@pytest.mark.parametrize("beta_1", [0.99, 0.9, 0.0])
def test_row_adam_equals_dense_adam_on_frequent_and_rare_rows(beta_1):
    config, rng = Config(beta_1=beta_1), np.random.default_rng(0)
    initial_values, targets = rng.normal(size=(2, ROW_COUNT, 4)).astype(np.float32)
    row_adam = RowAdam(initial_values, config, np.full(STEP_COUNT, config.learning_rate))
    dense_embeddings = keras.Variable(initial_values)
    dense_adam = keras.optimizers.Adam(config.learning_rate, beta_1, config.beta_2, EPSILON)
    dense_adam.build([dense_embeddings])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)], autograph=False)
    def update_both_tables(row_ids):
        """The gradient depends on the values that are read, so a stale row changes the result."""
        rows = row_adam.read_rows(row_ids)
        padding_mask = tf.cast(rows.row_ids > 0, tf.float32)[:, None]
        row_errors = rows.values - tf.gather(targets, rows.row_ids)
        row_adam.apply_gradient(rows, padding_mask * row_errors)
        batch_mask = tf.reduce_sum(tf.one_hot(row_ids, ROW_COUNT), axis=0)[:, None]
        dense_adam.apply([batch_mask * (dense_embeddings - targets)])

    for step in range(STEP_COUNT):
        update_both_tables(np.unique(rng.zipf(1.5, 4).clip(max=MAX_USED_ID)).astype(np.int32))
        if step == STEP_COUNT // 2:
            row_adam.flush_updates()
    row_adam.flush_updates()
    actual_change = row_adam.embeddings.numpy() - initial_values
    expected_change = dense_embeddings.numpy() - initial_values
    assert abs(expected_change).max() > 0.5
    np.testing.assert_allclose(actual_change, expected_change, rtol=2e-3, atol=2e-5)
    assert not actual_change[MAX_USED_ID + 1 :].any()
