"""Trains a row, and prints the share of the training time that each TensorBoard callback takes."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qdup.cli import Parser, add_training_options, exit_on_user_error
from qdup.inference.run_directory import RunDirectory
from qdup.models.registry import find_row
from qdup.runtime.startup import start_backend
from qdup.training.job import Job, plan_job
from qdup.training.trainer import Trainer

EVENT_NAMES = "on_train_begin", "on_batch_end", "on_epoch_end"


def measure_overhead(job: Job) -> dict[str, Any]:
    """Times the callbacks within one training, so that the noise between runs has no effect.

    Args:
        job: The row, the settings and the corpus.

    Returns:
        The seconds of `Trainer.fit`, which excludes loading the data and writing checkpoints, and
        the percentage of those in each callback and in all of them.
    """
    from qdup.runtime.devices import describe_device
    from qdup.training.factory import build_trainer
    from qdup.training.tensorboard.callbacks import make_tensorboard_callbacks

    seconds_by_name: dict[str, float] = defaultdict(float)

    def time_method(name: str, method: Callable[[Trainer], None]) -> Callable[[Trainer], None]:
        def call_method(trainer: Trainer) -> None:
            start_time = time.perf_counter()
            method(trainer)
            seconds_by_name[name] += time.perf_counter() - start_time

        return call_method

    trainer = build_trainer(job, job.read_inputs())
    with tempfile.TemporaryDirectory() as directory:
        callbacks = make_tensorboard_callbacks(RunDirectory(Path(directory)), job.settings)
        for callback in callbacks:
            for event_name in EVENT_NAMES:
                method = getattr(callback, event_name)
                setattr(callback, event_name, time_method(type(callback).__name__, method))
        start_time = time.perf_counter()
        trainer.fit(callbacks)
        total_seconds = time.perf_counter() - start_time
    seconds_by_name["total"] = sum(seconds_by_name.values())
    return {
        "row": job.row,
        "device": describe_device(),
        "steps": trainer.step_count,
        "seconds": round(total_seconds, 1),
        "percent": {
            name: round(100 * seconds / total_seconds, 2)
            for name, seconds in seconds_by_name.items()
        },
    }


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the benchmark with the command-line arguments `argv`, or with `sys.argv` if None."""
    parser = Parser(prog="python -m experiments.tensorboard_overhead", description=__doc__)
    parser.add_argument("row", metavar="ROW", help="such as quora/bow")
    add_training_options(parser)
    with exit_on_user_error():
        options = vars(parser.parse_args(argv))
        row, device = options.pop("row"), options.pop("device", "auto")
        sources = [options.pop(name, None) for name in ("data", "vectors", "encoder")]
        options.pop("runs", None)
        job = plan_job(row, sources[0], sources[1], sources[2], options)
        start_backend(find_row(row).branch_count, device)
        print(json.dumps(measure_overhead(job), indent=2))


if __name__ == "__main__":
    main()
