"""The training runs of the check. Each needs a new process, because a backend starts once."""

import importlib.util
import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from qdup.models.registry import find_row
from qdup.runtime.startup import start_backend
from qdup.training.job import plan_job
from qdup.training.trainer import Callback, Trainer

# Dropout is disabled, because each backend and train step has its own random numbers.
PROBE_SETTINGS = {"keep_prob": 1.0, "input_keep_prob": 1.0, "batch_size": 16, "max_tokens": 16}
PROBE_STEP_COUNT = 10


class Probe(NamedTuple):
    """The result of `PROBE_STEP_COUNT` steps from fixed weights.

    Attributes:
        losses: The loss of each step.
        gradient_norms: The gradient's norm at each step.
        probabilities: The predictions for the training pairs afterwards.
        environment: The device and the library versions.
    """

    losses: np.ndarray
    gradient_norms: np.ndarray
    probabilities: np.ndarray
    environment: dict[str, Any]


class _StepRecorder(Callback):
    def __init__(self) -> None:
        self.losses: list[float] = []
        self.gradient_norms: list[float] = []

    def on_batch_end(self, trainer: Trainer) -> None:
        self.losses.extend(trainer.step_metrics.loss)
        self.gradient_norms.extend(trainer.step_metrics.gradient_norm)


def train_probe(row: str, is_reference: bool) -> Probe:
    """Trains `row` on a part of the sample.

    Args:
        row: The name of the model preset.
        is_reference: Whether to train in float32 on the CPU, with TensorFlow's CPU step if
            TensorFlow is installed. Otherwise the Keras step trains on the default device.

    Returns:
        The losses and the predictions.
    """
    if is_reference and importlib.util.find_spec("tensorflow"):
        os.environ["QDUP_BACKEND"] = "tensorflow"
    settings = PROBE_SETTINGS | {"epochs": 1, "early_stopping_epochs": 0}
    settings |= {"bfloat16": False} if is_reference else {"cpu_rewrites": False}
    job = plan_job(row, "sample", None, None, settings)
    start_backend(device="cpu" if is_reference else "auto")
    from qdup.runtime.devices import describe_device, get_versions
    from qdup.training.factory import build_trainer

    trainer, recorder = build_trainer(job, job.read_inputs()), _StepRecorder()
    _initialize_matrices(trainer.train_step.model)
    pair_indices = trainer.data.train_indices[: PROBE_STEP_COUNT * job.config.batch_size]
    trainer.data = trainer.data._replace(train_indices=pair_indices, dev_indices=None)
    trainer.fit([recorder])
    return Probe(
        np.array(recorder.losses),
        np.array(recorder.gradient_norms),
        trainer.train_step.predict(pair_indices),
        {"device": describe_device(), "versions": get_versions()},
    )


def _initialize_matrices(model: Any) -> None:
    """Redraws each random weight with NumPy, whose numbers are the same on every backend."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        is_random = len(np.unique(weight.numpy())) > 2  # a bias has zeros and ones
        if is_random:
            weight.assign(rng.normal(0, sum(weight.shape) ** -0.5, weight.shape))


def measure_throughput(
    row: str, options: Mapping[str, Any], step_count: int, timing_slot: AbstractContextManager[Any]
) -> float:
    """Times `row` at its default settings, after an untimed pass that compiles every shape.

    Args:
        row: The name of the model preset.
        options: The `data`, `vectors` and `encoder` arguments of `qdup.train`.
        step_count: The number of batches, from the start of the first epoch.
        timing_slot: Is entered for the timed pass; it waits until no other process is working.

    Returns:
        The pairs per second.
    """
    overrides = {"epochs": max(find_row(row).config.epochs, 2)}
    job = plan_job(row, options["data"], options["vectors"], options["encoder"], overrides)
    start_backend()
    from qdup.training.factory import build_trainer

    trainer = build_trainer(job, job.read_inputs())
    batches = trainer.data.make_batches(job.config, epoch=1)[:step_count]
    list(trainer.train_step.train_batches(batches))
    with timing_slot:
        start_time = time.perf_counter()
        list(trainer.train_step.train_batches(batches))
        return sum(map(len, batches)) / (time.perf_counter() - start_time)
