"""The workers of a multi-worker run. They all read the run directory, and the chief writes it."""

import json
import zlib
from collections.abc import Sequence

from qdup.errors import QdupError
from qdup.inference.run_directory import Metrics, RunDirectory
from qdup.runtime.cluster import get_worker
from qdup.training.checkpoint import restore_checkpoint
from qdup.training.epoch_logger import EpochLogger
from qdup.training.factory import build_trainer, get_replicas
from qdup.training.job import Job, JobInputs
from qdup.training.trainer import Callback, Trainer


def train_replica(
    run_directory: RunDirectory, job: Job, inputs: JobInputs, callbacks: Sequence[Callback] = ()
) -> Metrics:
    """Trains on a worker other than the chief, and writes no file.

    Args:
        run_directory: The chief's run directory, which may have a checkpoint.
        job: The row, the settings and the corpus.
        inputs: The result of `job.read_inputs`.
        callbacks: The user's callbacks. Each worker calls them, so that all stop at one epoch.

    Returns:
        The metrics of each epoch, under the key `"history"`.
    """
    trainer = build_trainer(job, inputs)
    restore_checkpoint(run_directory, trainer)
    check_workers_agree(run_directory, job, trainer)
    return {"history": [entry.to_dict() for entry in trainer.fit([EpochLogger(), *callbacks])]}


def check_workers_agree(run_directory: RunDirectory, job: Job, trainer: Trainer) -> None:
    """Raises `QdupError` unless all workers have the same `job`, and `trainer` at the same step."""
    if get_worker().worker_count == 1:
        return
    checksum = zlib.crc32(json.dumps([job.settings, trainer.step_count]).encode())
    if not get_replicas().is_same_on_all_workers(checksum):
        raise QdupError(
            "the workers have different settings, data or checkpoints; run one command on each, "
            f"with {run_directory.path} on a file system that they share"
        )
