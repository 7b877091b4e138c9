"""The callback that writes scalars and hyperparameters to TensorBoard."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from qdup.inference.run_directory import Settings
from qdup.training.history import EpochMetrics, get_best_epoch
from qdup.training.tensorboard.event_writer import STEP_TAG_PREFIX, EventWriter
from qdup.training.trainer import Callback, Trainer


class MetricLogger(Callback):
    """Writes the TensorBoard runs `train`, `dev` and `best`.

    The HParams dashboard shows the last value of each scalar in the directory that contains the
    hyperparameters. So those are written to `best`, with the metrics of the best epoch so far.

    Args:
        log_directory: The parent of the three runs.
        settings: The contents of settings.json.
        run_name: The trial id in HParams, which averages the runs that share one.
    """

    def __init__(self, log_directory: Path, settings: Settings, run_name: str) -> None:
        self._log_directory, self._settings, self._run_name = log_directory, settings, run_name

    def on_train_begin(self, trainer: Trainer) -> None:
        """Deletes the events that are ahead of `trainer`, and writes the settings once."""
        self._train_writer, self._dev_writer, self._best_writer = (
            EventWriter(self._log_directory / name, trainer) for name in ("train", "dev", "best")
        )
        settings = self._settings
        if not self._best_writer.is_resumed:
            source_names = {key: settings[key]["name"] for key in ("data", "vectors")}
            hyperparameters = {"row": settings["row"], **source_names, **settings["config"]}
            self._best_writer.write_values(0, hparams_pb(hyperparameters, self._run_name).value)
        if not self._dev_writer.is_resumed:
            markdown = f"```\n{json.dumps(settings, indent=2)}\n```"
            self._dev_writer.write_values(0, text_pb("settings", markdown).value)

    def on_batch_end(self, trainer: Trainer) -> None:
        """Writes one event for each entry of `trainer.step_metrics`."""
        tags = [STEP_TAG_PREFIX + name for name in trainer.step_metrics._fields]
        rows = np.column_stack(trainer.step_metrics).tolist()
        wall_time, events = time.time(), []
        for step, row in enumerate(rows, trainer.step_count - len(rows) + 1):
            events.append(event := Event(wall_time=wall_time, step=step))
            for tag, value in zip(tags, row, strict=True):
                event.summary.value.add(tag=tag, simple_value=value)
        self._train_writer.write_events(events)

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Writes the metrics of the last epoch of `trainer`, and those of its best epoch."""
        last_epoch, best_epoch = trainer.history[-1], get_best_epoch(trainer.history)
        train_scalars, dev_scalars = (
            {
                name.removeprefix(prefix): value
                for name, value in _select_metrics(last_epoch, prefix)
            }
            for prefix in ("train_", "dev_")
        )
        best_scalars = {"best_epoch": best_epoch.epoch} | dict(_select_metrics(best_epoch, "dev_"))
        _write_scalars(self._train_writer, last_epoch.epoch, train_scalars)
        _write_scalars(self._dev_writer, last_epoch.epoch, dev_scalars | self._compute_f1(trainer))
        _write_scalars(self._best_writer, last_epoch.epoch, best_scalars)

    def _compute_f1(self, trainer: Trainer) -> dict[str, float]:
        """Returns the dev F1 of each class that occurs as a label or a prediction, by tag."""
        if trainer.dev_probabilities is None:
            return {}
        class_ids = trainer.data.class_ids[trainer.data.dev_indices]
        predictions = trainer.dev_probabilities.argmax(axis=1)
        scores = {}
        for class_id, class_name in enumerate(self._settings["labels"]["names"]):
            is_true, is_predicted = class_ids == class_id, predictions == class_id
            if denominator := is_true.sum() + is_predicted.sum():
                scores[f"f1/{class_name}"] = 2 * (is_true & is_predicted).sum() / denominator
        return scores


def _select_metrics(metrics: EpochMetrics, prefix: str) -> list[tuple[str, float]]:
    return [(name, value) for name, value in metrics.to_dict().items() if name.startswith(prefix)]


def _write_scalars(writer: EventWriter, epoch: int, scalars: Mapping[str, float]) -> None:
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    writer.write_values(epoch, values)
