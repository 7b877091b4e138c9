"""`qdup.train`: starts a run, resumes it, or returns its stored metrics."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from qdup.console import logger
from qdup.data.pairs import TableSource
from qdup.data.tasks import collect_column_names, get_task
from qdup.inference.run_directory import Metrics, RunDirectory, get_default_directory
from qdup.models.user_code import BuilderSource, is_builder_source
from qdup.runtime.cluster import get_worker
from qdup.runtime.startup import start_backend
from qdup.training.job import Job, JobInputs, plan_job
from qdup.training.trainer import Callback


def train(
    row: BuilderSource,
    data: TableSource | None = None,
    vectors: str | os.PathLike[str] | None = None,
    *,
    encoder: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    text_columns: Sequence[str] | None = None,
    label_column: str | None = None,
    task: str | None = None,
    init_from: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Any] = (),
    out: str | os.PathLike[str] | None = None,
    runs: str | os.PathLike[str] = "runs",
    device: str = "auto",
    profile: bool = False,
    **overrides: Any,
) -> Metrics:
    """Trains a model. An interrupted run resumes, and a finished run is not trained again.

    Args:
        row: The name of the model preset, such as `"quora/bow"`; or a builder, as a function
            from `(config, a, b, class_count)` to a `keras.Model`, or as `"FILE.py:FUNCTION"`.
        data: `"sample"`, a file or directory of labelled pairs, or a DataFrame. None downloads
            the task's corpus.
        vectors: A GloVe-format file, `"hf:MODEL"` or `"random"`. None downloads GloVe, or selects
            random vectors if `data` is `"sample"`.
        encoder: For `finetuned`, which takes no `vectors`: a hub id, a directory or `"random"`.
        encoding: The text encoding of `data`. None detects it.
        text_columns: The columns of `data` with the first and the second text. None detects them.
        label_column: The column of `data` with the label. None detects it.
        task: For a builder: `"quora"` (the default), `"snli"` or `"wikiqa"`.
        init_from: The directory of a finished run, which provides the initial weights.
        callbacks: Instances of `qdup.Callback` or `keras.callbacks.Callback`.
        out: The run directory. None derives a subdirectory of `runs` from the other arguments.
        runs: The parent of the default run directories.
        device: `"cpu"`, `"gpu"`, which fails if there is none, or `"auto"`, which uses every GPU.
        profile: Whether to record a few steps for TensorBoard's Profile tab.
        **overrides: New values for fields of the row's `Config`.

    Returns:
        The contents of metrics.json, and the path of the run directory under the key `"run"`. On
        the workers of a multi-worker run other than the first, only `"run"` and `"history"`.

    Raises:
        QdupError: An argument is invalid, or the run directory is locked or has other contents.
    """
    if is_builder_source(row):  # its module imports Keras
        start_backend(device=device, join_cluster=True)
    job = plan_job(
        row,
        data,
        vectors,
        encoder,
        overrides,
        encoding=encoding,
        column_names=collect_column_names(text_columns, label_column),
        task=task,
        init_from=init_from,
    )
    read_inputs = functools.cache(job.read_inputs)
    if job.builder:
        from qdup.training.builder_validation import validate_builder

        width = read_inputs().vectors.lookup(["word"]).shape[1]
        builder = validate_builder(job.builder, job.config, width, len(job.corpus.labels.names))
        job = dataclasses.replace(job, builder=builder)
    path = Path(out) if out else get_default_directory(Path(runs), job.settings, job.overrides)
    run_directory = RunDirectory(path)

    if metrics := run_directory.find_metrics(job.settings):
        logger.info(
            f"{job.row} has already been trained; to train it again, delete {run_directory.path}."
        )
    else:
        inputs = read_inputs()  # first, so that an invalid input file leaves no directory
        start_backend(job.preset.branch_count, device, join_cluster=True)
        from qdup.training.keras_callbacks import convert_callbacks
        from qdup.training.tensorboard.profiler import Profiler

        callbacks = convert_callbacks(callbacks)
        if profile and get_worker().is_chief:
            callbacks.append(Profiler(run_directory.tensorboard / "profile"))
        with (
            run_directory.lock_for_training(job.settings)
            if get_worker().is_chief
            else nullcontext()
        ) as concurrent_metrics:
            metrics = concurrent_metrics or _start_training(run_directory, job, inputs, callbacks)
    return {"run": str(run_directory.path), **metrics}


def _start_training(
    run_directory: RunDirectory, job: Job, inputs: JobInputs, callbacks: Sequence[Callback]
) -> Metrics:
    """Logs the job and the device, and returns the result of `train_run`."""
    from qdup.runtime.device_errors import report_device_errors
    from qdup.runtime.devices import describe_device
    from qdup.training.run import train_run
    from qdup.training.worker import train_replica

    corpus = job.corpus
    source_role = "as its encoder" if job.source.kind == "encoder" else "vectors"
    logger.info(
        f"Training {job.row} on {len(corpus.train):,} pairs of {corpus.name}, "
        f"with {job.source.name} {source_role}, in {run_directory.path}."
    )
    if corpus.labels.are_answers:
        logger.info("The task is answer selection: the epoch with the best dev MAP is kept.")
    elif corpus.labels != get_task(job.row).labels:
        logger.info(f"The labels of the data are {', '.join(map(repr, corpus.labels.names))}.")
    logger.info(f"Device: {describe_device()}.")
    try:
        with report_device_errors():
            if not get_worker().is_chief:
                return train_replica(run_directory, job, inputs, callbacks)
            return train_run(run_directory, job, inputs, callbacks)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("repeat the command to resume")
        raise
