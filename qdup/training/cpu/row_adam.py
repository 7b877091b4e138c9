"""Adam for an embedding table: it accesses only the rows of a batch, yet equals dense Adam.

Dense Adam also updates a row whose gradient is zero. Its first moment m decays by β1 per step and
√v by √β2, so step j after the row's last update changes it by alpha[last + j] · q^j · m / √v, where
q = β1 / √β2 and alpha is the bias-corrected learning rate. These skipped updates are summed in
closed form when the row is next read. With G[t] = q · (alpha[t + 1] + G[t + 1]) and d = t - last,
the sum is

    (G[last] - q^d · G[t]) · m / √v

which is exact except for ε.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qdup.io.serialization import Arrays
from qdup.models.config import Config
from qdup.training.adam import EPSILON

ROW_COUNT_MULTIPLE = 128  # reads are padded to a multiple of this, so XLA compiles few shapes
FLUSH_CHUNK_SIZE = 8 * ROW_COUNT_MULTIPLE


class AdamRows(NamedTuple):
    """Rows of the embedding table with their optimizer state.

    Attributes:
        row_ids: (row_count,).
        values: The embeddings with all skipped updates applied, (row_count, embedding_dim).
        first_moment: m at the row's last update, (row_count, embedding_dim).
        second_moment: v at the row's last update, (row_count, embedding_dim).
        first_moment_decay: β1^d, which the next write applies to m, (row_count, 1).
        second_moment_decay: β2^d, which the next write applies to v, (row_count, 1).
    """

    row_ids: tf.Tensor
    values: tf.Tensor
    first_moment: tf.Tensor
    second_moment: tf.Tensor
    first_moment_decay: tf.Tensor
    second_moment_decay: tf.Tensor


class RowAdam:
    """An embedding table and its optimizer. Row 0 is padding, and receives no gradient.

    Args:
        embeddings: The initial embedding matrix, (vocabulary_size, embedding_dim).
        config: Provides `beta_1` and `beta_2`.
        learning_rates: The learning rate of every step, (max_step_count,).

    Attributes:
        embeddings: The embedding matrix. Call `flush_updates` before reading it directly.
        variables: The state that a checkpoint stores.
    """

    def __init__(self, embeddings: np.ndarray, config: Config, learning_rates: np.ndarray) -> None:
        self.embeddings = tf.Variable(embeddings, dtype=tf.float32)
        first_moment = tf.Variable(tf.zeros_like(self.embeddings))
        second_moment = tf.Variable(tf.zeros_like(self.embeddings))
        last_update_step = tf.Variable(tf.zeros(len(embeddings), tf.int64))
        self._row_variables = [self.embeddings, first_moment, second_moment, last_update_step]
        self._step_count = tf.Variable(0, dtype=tf.int64)
        self.variables = [*self._row_variables, self._step_count]

        self._beta_1, self._beta_2 = beta_1, beta_2 = config.beta_1, config.beta_2
        self._decay_ratio = beta_1 / beta_2**0.5  # q
        steps = np.arange(1, len(learning_rates) + 1)
        # alpha; element i belongs to step i + 1.
        step_sizes = learning_rates * np.sqrt(1 - beta_2**steps) / (1 - beta_1**steps)
        discounted_sums = np.zeros(len(steps) + 1)  # G
        for step in reversed(range(len(steps))):
            next_sum = discounted_sums[step + 1]
            discounted_sums[step] = self._decay_ratio * (step_sizes[step] + next_sum)
        self._step_sizes = tf.constant(step_sizes, tf.float32)
        self._discounted_sums = tf.constant(discounted_sums, tf.float32)

    def read_rows(self, row_ids: tf.Tensor) -> AdamRows:
        """Reads rows, and applies their skipped updates to the copy.

        Args:
            row_ids: Distinct row indices, (row_count,).

        Returns:
            Those rows, padded with copies of row 0 to a multiple of `ROW_COUNT_MULTIPLE`.
        """
        row_ids = tf.pad(row_ids, [[0, -tf.size(row_ids) % ROW_COUNT_MULTIPLE]])
        values, first_moment, second_moment, last_update_step = (
            variable.sparse_read(row_ids) for variable in self._row_variables
        )
        skipped_count = tf.cast(self._step_count - last_update_step, tf.float32)[:, None]  # d
        last_sum = tf.gather(self._discounted_sums, last_update_step)[:, None]  # G[last]
        current_sum = tf.gather(self._discounted_sums, self._step_count)  # G[t]
        total_step_size = last_sum - self._decay_ratio**skipped_count * current_sum
        return AdamRows(
            row_ids,
            _apply_skipped_updates(values, first_moment, second_moment, total_step_size),
            first_moment,
            second_moment,
            self._beta_1**skipped_count,
            self._beta_2**skipped_count,
        )

    def apply_gradient(self, rows: AdamRows, gradient: tf.Tensor) -> None:
        """Applies one Adam step.

        Args:
            rows: The result of `read_rows` at the current step.
            gradient: The dense gradient of `rows.values`.
        """
        step_size = tf.gather(self._step_sizes, self._step_count)
        updated_rows = _compute_adam_update(rows, gradient, step_size, self._beta_1, self._beta_2)
        self._step_count.assign_add(1)
        self._write_rows(rows.row_ids, *updated_rows)

    @tf.function
    def flush_updates(self) -> None:
        """Applies the skipped updates of every row to `embeddings`."""
        row_count = self.embeddings.shape[0]
        for start in tf.range(0, row_count, FLUSH_CHUNK_SIZE):
            rows = self.read_rows(tf.range(start, tf.minimum(start + FLUSH_CHUNK_SIZE, row_count)))
            first_moment = rows.first_moment * rows.first_moment_decay
            second_moment = rows.second_moment * rows.second_moment_decay
            self._write_rows(rows.row_ids, rows.values, first_moment, second_moment)

    def _write_rows(
        self,
        row_ids: tf.Tensor,
        values: tf.Tensor,
        first_moment: tf.Tensor,
        second_moment: tf.Tensor,
    ) -> None:
        updates = values, first_moment, second_moment, tf.fill(tf.shape(row_ids), self._step_count)
        for variable, update in zip(self._row_variables, updates, strict=True):
            variable.scatter_update(tf.IndexedSlices(update, row_ids))


def apply_pending_updates(state: Arrays, config: Config, learning_rates: np.ndarray) -> Arrays:
    """Converts a checkpoint from within an epoch to the state of dense Adam.

    Args:
        state: The result of `RowwiseTrainStep.get_state`.
        config: The run's settings.
        learning_rates: The learning rate of every step.

    Returns:
        `state`, with the skipped updates of every row applied.
    """
    table = RowAdam(state["embeddings/0"], config, learning_rates)
    variables = {f"embeddings/{index}": variable for index, variable in enumerate(table.variables)}
    for name, variable in variables.items():
        variable.assign(state[name])
    table.flush_updates()
    return state | {name: variable.numpy() for name, variable in variables.items()}


@tf.function(jit_compile=True, autograph=False)
def _apply_skipped_updates(
    values: tf.Tensor, first_moment: tf.Tensor, second_moment: tf.Tensor, step_size: tf.Tensor
) -> tf.Tensor:
    return values - step_size * first_moment / (tf.sqrt(second_moment) + EPSILON)


@tf.function(jit_compile=True, autograph=False)
def _compute_adam_update(
    rows: AdamRows, gradient: tf.Tensor, step_size: tf.Tensor, beta_1: float, beta_2: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the new values, first moment and second moment of `rows`."""
    first_moment = beta_1 * rows.first_moment_decay * rows.first_moment
    first_moment += (1 - beta_1) * gradient
    second_moment = beta_2 * rows.second_moment_decay * rows.second_moment
    second_moment += (1 - beta_2) * tf.square(gradient)
    values = rows.values - step_size * first_moment / (tf.sqrt(second_moment) + EPSILON)
    return values, first_moment, second_moment
