"""The TensorBoard callbacks of a run."""

from pathlib import Path

from qdup.inference.run_directory import RunDirectory, Settings
from qdup.io.hashing import hash_json
from qdup.training.tensorboard.alignment_logger import AlignmentLogger
from qdup.training.tensorboard.metric_logger import MetricLogger
from qdup.training.tensorboard.model_logger import ModelLogger
from qdup.training.trainer import Callback


def make_tensorboard_callbacks(run_directory: RunDirectory, settings: Settings) -> list[Callback]:
    """Creates the callbacks that write the directory `tensorboard` of a run.

    Args:
        run_directory: The directory of the run.
        settings: The contents of settings.json.

    Returns:
        The callbacks. They must precede `CheckpointSaver`, so that no checkpoint is ahead of them.
    """
    log_directory = run_directory.tensorboard
    run_name = _make_run_name(run_directory.path.resolve(), settings["row"])
    return [
        MetricLogger(log_directory, settings, run_name),
        ModelLogger(log_directory / "model"),
        AlignmentLogger(log_directory / "alignments"),
    ]


def _make_run_name(path: Path, row: str) -> str:
    """Names a run for HParams, which shows about 15 characters and averages equal names."""
    is_default_directory = path.match(f"*/{row}")  # RUNS/DATA+VECTORS+OVERRIDES/TASK/MODEL
    description = path.parents[1].name if is_default_directory else row
    return f"{path.name} {description} #{hash_json(str(path))[:6]}"
