"""The training loop: epochs, dev evaluation, early stopping and exact resumption.

It has no backend calls. A `TrainStep` computes the updates, and `Callback`s write all output.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from qdup.console import create_progress_bar
from qdup.errors import QdupError
from qdup.inference.metrics import compute_cross_entropy, compute_ranking_metrics
from qdup.models.config import Config
from qdup.training.data import TrainingData
from qdup.training.history import EpochMetrics, get_best_epoch
from qdup.training.step_metrics import StepMetrics

if TYPE_CHECKING:
    from qdup.training.train_step import TrainStep


class Trainer:
    """Trains a model until `config.epochs` or early stopping.

    The batches of an epoch depend only on `config.seed` and the epoch number. So `history`,
    `batch_index`, `epoch_seconds` and the state of `train_step` suffice to resume exactly.

    Args:
        train_step: Owns the model and the optimizers.
        data: The training pairs and the dev pairs.
        config: The epoch count, early stopping and batching settings.

    Attributes:
        history: The metrics of each completed epoch.
        batch_index: The number of completed batches in the current epoch; 0 between epochs.
        batch_count: The total number of batches in the current epoch.
        epoch_seconds: The training time of the current epoch so far.
        step_metrics: The metrics of each step since the previous `on_batch_end`.
        dev_probabilities: The last epoch's predictions for `data.dev_indices`, or None.
        stop_training: A callback sets it to end training after the current epoch.

    Raises:
        ValueError: `config` enables early stopping, and `data` has no dev pairs.
    """

    def __init__(self, train_step: TrainStep, data: TrainingData, config: Config) -> None:
        if config.early_stopping_epochs and data.dev_indices is None:
            raise ValueError(
                f"early_stopping_epochs={config.early_stopping_epochs} requires dev_indices; "
                "received None"
            )
        self.train_step, self.data, self.config = train_step, data, config
        self.history: list[EpochMetrics] = []
        self.batch_index = self.batch_count = 0
        self.epoch_seconds = 0.0
        self.step_metrics = StepMetrics(*np.empty((len(StepMetrics._fields), 0)))
        self.dev_probabilities: np.ndarray | None = None
        self.stop_training = False

    @property
    def step_count(self) -> int:
        """The number of steps since the start of the run, including restored ones."""
        return self.train_step.step_count

    def fit(self, callbacks: Sequence[Callback] = ()) -> list[EpochMetrics]:
        """Runs the remaining epochs.

        Args:
            callbacks: Called in this order at each event. An exception in one aborts training.

        Returns:
            The metrics of every epoch, including those restored from a checkpoint.
        """
        for callback in callbacks:
            callback.on_train_begin(self)
        while not self.is_finished():
            epoch = len(self.history) + 1
            for callback in callbacks:
                callback.on_epoch_begin(self)
            loss, accuracy, throughput = self._train_epoch(epoch, callbacks)
            dev_metrics = self._evaluate_dev()
            self.history.append(
                EpochMetrics(
                    epoch, loss, accuracy, train_pairs_per_second=throughput, **dev_metrics
                )
            )
            for callback in callbacks:
                callback.on_epoch_end(self)
        for callback in callbacks:
            callback.on_train_end(self)
        return self.history

    def is_finished(self) -> bool:
        """Returns whether `epochs`, `early_stopping_epochs` or `stop_training` ends training."""
        if self.history and self.stop_training:
            return True
        if self.history and self.config.early_stopping_epochs:
            epochs_since_best = len(self.history) - get_best_epoch(self.history).epoch
            if epochs_since_best >= self.config.early_stopping_epochs:
                return True
        return len(self.history) >= self.config.epochs

    def _train_epoch(self, epoch: int, callbacks: Sequence[Callback]) -> tuple[float, float, float]:
        """Trains from `batch_index` on. Returns the loss, the accuracy and the pairs per second."""
        start_time = time.perf_counter() - self.epoch_seconds
        batches = self.data.make_batches(self.config, epoch)
        self.batch_count = len(batches)
        if self.batch_index == 0:
            self.train_step.begin_epoch()

        remaining_batches = batches[self.batch_index :]
        description = f"Epoch {epoch}/{self.config.epochs}"
        with create_progress_bar(len(remaining_batches), description, "batches") as progress_bar:
            for step_metrics in self.train_step.train_batches(remaining_batches):
                self._check_finite(step_metrics, epoch)
                self.step_metrics, step_count = step_metrics, len(step_metrics.loss)
                self.batch_index += step_count
                self.epoch_seconds = time.perf_counter() - start_time
                progress_bar.update(step_count)
                for callback in callbacks:
                    callback.on_batch_end(self)

        loss, accuracy = self.train_step.end_epoch(self.batch_count)
        self.batch_index, self.epoch_seconds = 0, 0.0
        return loss, accuracy, len(self.data.train_indices) / (time.perf_counter() - start_time)

    def _check_finite(self, step_metrics: StepMetrics, epoch: int) -> None:
        """Raises `QdupError` before a callback can save weights that contain NaN."""
        total = step_metrics.loss + step_metrics.l2_penalty + step_metrics.gradient_norm
        if not (is_finite := np.isfinite(total)).all():
            batch_number = self.batch_index + is_finite.argmin() + 1
            advice = (
                "no update has been made yet, so check the word vectors, and the model for a "
                "square root, logarithm or division at 0"
                if (epoch, batch_number) == (1, 1)
                else f"start a new run with a --learning-rate below {self.config.learning_rate}, "
                "or with --clip-norm"
            )
            raise QdupError(
                f"the loss or its gradient is not finite at batch {batch_number:,} of epoch "
                f"{epoch}; {advice}"
            )

    def _evaluate_dev(self) -> dict[str, float]:
        """Returns the `dev_` fields of `EpochMetrics`, which are NaN if there are no dev pairs."""
        if self.data.dev_indices is None:
            return {"dev_loss": math.nan, "dev_accuracy": math.nan}
        class_ids = self.data.class_ids[self.data.dev_indices]
        self.dev_probabilities = probabilities = self.train_step.predict(self.data.dev_indices)
        is_correct = probabilities.argmax(axis=1) == class_ids
        loss = compute_cross_entropy(class_ids, probabilities)
        metrics = {"dev_loss": loss, "dev_accuracy": float(is_correct.mean())}
        if self.data.question_ids is not None:
            question_ids = self.data.question_ids[self.data.dev_indices]
            ranking = compute_ranking_metrics(class_ids, probabilities, question_ids)
            metrics |= {"dev_map": ranking["map"], "dev_mrr": ranking["mrr"]}
        return metrics


class Callback:
    """The events of `Trainer.fit`. Each receives the `trainer`, and is a no-op by default."""

    def on_train_begin(self, trainer: Trainer) -> None:
        """Called once, first. `trainer.history` is non-empty if earlier epochs were restored."""

    def on_epoch_begin(self, trainer: Trainer) -> None:
        """Called before the first batch of an epoch, or the remaining batches of a restored one."""

    def on_batch_end(self, trainer: Trainer) -> None:
        """Called whenever `trainer.batch_index` has advanced, by one batch or several."""

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Called after dev evaluation. The epoch's metrics are `trainer.history[-1]`."""

    def on_train_end(self, trainer: Trainer) -> None:
        """Called once, last, unless training raised an exception."""
