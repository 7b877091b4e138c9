"""Trains each point of a sweep, and evaluates it on the dev pairs only."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.trial import TrialState

from experiments.sweep.spaces import Point
from experiments.sweep.storage import open_study, run_trials
from qdup.console import logger
from qdup.io.hashing import hash_json
from qdup.models.registry import find_row
from qdup.runtime.startup import start_tensorflow
from qdup.training.history import get_best_epoch
from qdup.training.job import Job, JobInputs
from qdup.training.tensorboard.metric_logger import MetricLogger
from qdup.training.trainer import Callback, Trainer


class TrialResult(NamedTuple):
    """The result of one point.

    Attributes:
        point: The searched settings.
        dev_accuracies: The dev accuracy of each epoch; for answer selection, its MAP.
        pruned: Whether the pruner stopped the trial.
    """

    point: Point
    dev_accuracies: list[float]
    pruned: bool

    @property
    def best_accuracy(self) -> float:
        """The maximum of `dev_accuracies`."""
        return max(self.dev_accuracies)


class PruningCallback(Callback):
    """Reports the `dev_score` of each epoch to Optuna.

    Args:
        trial: The running trial.
    """

    def __init__(self, trial: optuna.Trial) -> None:
        self._trial = trial

    def on_epoch_end(self, trainer: Trainer) -> None:
        """Raises `optuna.TrialPruned` if `trainer` has epochs left and the pruner rejects it."""
        last_epoch = trainer.history[-1]
        self._trial.report(last_epoch.dev_score, last_epoch.epoch)
        if not trainer.is_finished() and self._trial.should_prune():
            raise optuna.TrialPruned


def run_search(
    jobs: Sequence[Job],
    points: Sequence[Point],
    strategy: str,
    storage_url: str,
    log_directory: Path,
    *,
    prune: bool,
) -> list[TrialResult]:
    """Runs a trial for each point that has no finished trial in the study.

    Args:
        jobs: One job per vector source, otherwise equal. They determine the name of the study.
        points: The settings to evaluate. The first is the row's default.
        strategy: `"grid"` or `"random"`.
        storage_url: The SQLAlchemy URL of the Optuna database.
        log_directory: Receives a TensorBoard directory for the study, with one for each trial.
        prune: Whether to stop trials that are below the median.

    Returns:
        The result of each of `points`, in order.
    """
    base_job = jobs[0]
    fingerprints = [base_job.corpus.fingerprint, *(job.source.fingerprint for job in jobs)]
    study_hash = hash_json([fingerprints, base_job.settings["config"], points[0], prune])
    study_directory = (
        log_directory / f"{base_job.row.replace('/', '-')}-{strategy}-{study_hash[:6]}"
    )
    read_inputs = functools.cache(lambda source_index: jobs[source_index].read_inputs())

    def evaluate_point(trial: optuna.Trial, point_index: int) -> float:
        overrides = dict(point := points[point_index])
        source_index = overrides.pop("vectors", 0)
        trial.set_user_attr("settings", point)
        job = dataclasses.replace(jobs[source_index], config=base_job.config.replace(**overrides))
        trainer = build_trial_trainer(job, read_inputs(source_index))
        trial_number = f"{point_index + 1:02}"
        trial_directory = study_directory / "+".join([trial_number, *_format_settings(point)])
        trial_name = f"trial {trial_number} {job.row} {strategy} #{study_hash[:6]}"
        metric_logger = MetricLogger(trial_directory, job.settings, trial_name)

        def log_result(suffix: str = "") -> None:
            accuracy = get_best_epoch(trainer.history).dev_score
            logger.info(
                f"Trial {point_index + 1}/{len(points)}, {format_point(point)}: "
                f"{accuracy:.2%}{suffix}"
            )

        try:
            history = trainer.fit([metric_logger, PruningCallback(trial)])
        except optuna.TrialPruned:
            log_result(f", pruned after epoch {len(trainer.history)}")
            raise
        log_result()
        return get_best_epoch(history).dev_score

    study_name = f"{base_job.row} {strategy} {study_hash[:12]}"
    with open_study(storage_url, study_name, prune=prune) as study:
        trials = run_trials(study, len(points), evaluate_point)
    return [
        TrialResult(
            point,
            [accuracy for _, accuracy in sorted(trial.intermediate_values.items())],
            trial.state == TrialState.PRUNED,
        )
        for point, trial in zip(points, trials, strict=True)
    ]


def build_trial_trainer(job: Job, inputs: JobInputs) -> Trainer:
    """Starts TensorFlow if necessary, and returns a new trainer for `job` and its `inputs`."""
    start_tensorflow(find_row(job.row).branch_count)
    from qdup.training.factory import build_trainer

    return build_trainer(job, inputs)


def format_point(point: Point) -> str:
    """Returns `point` as `name=value, name=value`."""
    return ", ".join(_format_settings(point))


def _format_settings(point: Point) -> list[str]:
    return [f"{name}={value}" for name, value in point.items()]
