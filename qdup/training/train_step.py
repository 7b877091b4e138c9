"""The base class of the train steps, which connect the `Trainer` to a device."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from qdup.inference.predictor import Predictor
from qdup.io.serialization import Arrays
from qdup.models.config import Config
from qdup.training.averaging import WeightAverager
from qdup.training.batch_norm import BatchNormEstimator
from qdup.training.data import TrainingData
from qdup.training.schedule import compute_learning_rates
from qdup.training.step_metrics import StepMetrics

METRIC_SUMS_KEY = "metric_sums/0"


class TrainStep(ABC):
    """Owns a model, its embeddings and their optimizer state, and computes the updates.

    Every subclass computes the same update and has the same state, so a run resumes on any device.

    Args:
        model: The model, whose inputs are embedded tokens and masks.
        data: The training pairs.
        config: The optimizer settings.
    """

    _optimizer: keras.Optimizer

    def __init__(self, model: keras.Model, data: TrainingData, config: Config) -> None:
        self.model, self._data, self._config = model, data, config
        self._learning_rates = compute_learning_rates(config, data)
        self._averager = WeightAverager(model.trainable_variables if config.average_weights else [])
        self._batch_norm_estimator = BatchNormEstimator(model, data)
        self._predictor = Predictor(model, cpu_rewrites=config.cpu_rewrites)
        self._metric_sums = np.zeros(2)  # the epoch's loss and correct predictions

    @property
    @abstractmethod
    def embeddings(self) -> Any:
        """The embedding matrix, (vocabulary_size, embedding_dim). Valid only between epochs."""

    @property
    def step_count(self) -> int:
        """The number of updates since the start of the run."""
        return int(self._optimizer.iterations.numpy())

    def begin_epoch(self) -> None:
        """Resets the per-epoch state. Not called when an epoch resumes after its first batch."""
        self._metric_sums = np.zeros(2)
        self._averager.begin_epoch()

    def train_batches(self, batches: Sequence[np.ndarray]) -> Iterator[StepMetrics]:
        """Applies one update per batch.

        Args:
            batches: The pair indices of each batch, in training order.

        Yields:
            The metrics of the updates since the previous yield. `get_state` is then valid.
        """
        batch_sizes, start, first_step = np.array([*map(len, batches)]), 0, self.step_count
        for records in self._run_batches(batches):
            loss_sums, correct_counts, l2_penalties, gradient_norms = records.astype(float).T
            for step_sums in zip(loss_sums, correct_counts, strict=True):
                self._metric_sums += step_sums  # by step, so that a resumed run rounds identically
            indices = start + np.arange(len(records))
            start += len(records)
            losses = loss_sums / batch_sizes[indices]
            learning_rates = self._learning_rates[first_step + indices]
            yield StepMetrics(losses, l2_penalties, learning_rates, gradient_norms)

    def end_epoch(self, batch_count: int) -> tuple[float, float]:
        """Prepares `model` and `embeddings` for inference.

        Args:
            batch_count: The number of updates since `begin_epoch`.

        Returns:
            The mean training loss, without the L2 penalty, and the training accuracy.
        """
        self._averager.end_epoch(batch_count)
        self._batch_norm_estimator.update_statistics(self.embeddings)
        loss, accuracy = (self._metric_sums / len(self._data.train_indices)).tolist()
        return loss, accuracy

    def predict(self, pair_indices: np.ndarray) -> np.ndarray:
        """Returns the class probabilities of `pair_indices`, (pair_count, class_count)."""
        return self._predictor(self.embeddings, self._data.tokens, pair_indices)

    def get_state(self) -> Arrays:
        """Returns the value of every variable that training modifies, by name."""
        state = {name: variable.numpy() for name, variable in self._name_variables().items()}
        return state | {METRIC_SUMS_KEY: self._metric_sums.copy()}

    def set_state(self, state: Arrays) -> None:
        """Restores a `state` from `get_state`. Raises `KeyError` if a variable is missing."""
        for name, variable in self._name_variables().items():
            variable.assign(state[name])
        self._metric_sums = state[METRIC_SUMS_KEY].reshape(2).copy()

    @abstractmethod
    def _run_batches(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Applies the updates in chunks, and yields each chunk's records, (step_count, 4).

        A record is the batch's summed loss, its number of correct predictions, the L2 penalty and
        the gradient's norm.
        """

    @abstractmethod
    def _list_optimizer_variables(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """Returns Adam's variables for the model, and the embeddings' variables."""

    def _name_variables(self) -> dict[str, Any]:
        optimizer_variables, embedding_variables = self._list_optimizer_variables()
        variable_groups = {  # `migrate_checkpoint` depends on this order
            "model": self.model.variables,  # includes the state of each dropout seed generator
            "optimizer": optimizer_variables,
            "embeddings": embedding_variables,
            "averager": self._averager.buffers,
        }
        return {
            f"{group_name}/{index}": variable
            for group_name, variables in variable_groups.items()
            for index, variable in enumerate(variables)
        }
