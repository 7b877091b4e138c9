"""Trains each row with the Keras step, compares it with the CPU's result, and times it."""

import importlib.util
import itertools
import multiprocessing
import os
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from experiments.gpu_check.training import PROBE_STEP_COUNT, Probe, train_probe
from qdup.cli import Parser, exit_on_user_error
from qdup.console import logger
from qdup.display.markdown import format_table, join_paragraphs
from qdup.io.atomic import write_json
from qdup.models.registry import ROWS, find_row

TOLERANCE = 0.03  # allows for TF32 and bfloat16, whose significands have 10 and 7 bits
TORCH_ROW = "quora/lstm"

type TimingTask = tuple[str, str]  # a module with `measure_throughput`, and a row


def compare_probes(actual: Probe, expected: Probe) -> dict[str, float]:
    """Returns the differences of `actual` from `expected`, each at most `TOLERANCE` if correct."""
    return {
        "loss": float(np.abs(actual.losses - expected.losses).mean()),
        "gradient_norm": float(abs(actual.gradient_norms[0] / expected.gradient_norms[0] - 1)),
        "probability": float(np.abs(actual.probabilities - expected.probabilities).mean()),
    }


def measure_throughputs(
    tasks: Sequence[TimingTask], options: Mapping[str, Any]
) -> dict[TimingTask, float]:
    """Returns the pairs per second of `tasks`, which compile in parallel and are timed in turn.

    Args:
        tasks: The implementations and rows.
        options: The command's options.
    """
    throughputs = {}
    with multiprocessing.get_context("spawn").Manager() as manager:
        for group in itertools.batched(tasks, options["jobs"]):
            barrier, lock = manager.Barrier(len(group)), manager.Lock()
            with _create_pool(len(group)) as pool:
                futures = [pool.submit(_run_task, task, options, barrier, lock) for task in group]
            # A task's own error, rather than the `BrokenBarrierError` that it caused in another.
            for future in sorted(futures, key=lambda future: "Barrier" in repr(future.exception())):
                throughputs[group[futures.index(future)]] = future.result()
    return throughputs


def _run_task(task: TimingTask, options: Mapping[str, Any], barrier: Any, lock: Any) -> float:
    @contextmanager
    def acquire_timing_slot() -> Iterator[None]:
        logger.info(f"Compiled {row} ({module_name}).")
        barrier.wait()
        with lock:
            yield
        barrier.wait()

    module_name, row = task
    encoder = options["encoder"] if find_row(row).input_type == "pieces" else None
    inputs = {**options, "data": options[row.partition("/")[0]], "encoder": encoder}
    try:
        measure = pkgutil.resolve_name(f"experiments.gpu_check.{module_name}:measure_throughput")
        return measure(row, inputs, options["steps"], acquire_timing_slot())
    except BaseException:
        barrier.abort()
        raise


def _create_pool(process_count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(process_count, max_tasks_per_child=1)


def check_rows(rows: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the environments, and the differences and throughput of each of `rows`."""
    with _create_pool(options["jobs"]) as pool:
        probe_iterators = [
            pool.map(train_probe, rows, [flag] * len(rows)) for flag in (False, True)
        ]
        probes, references = map(list, probe_iterators)
    tasks = [("training", row) for row in rows]
    is_gpu = probes[0].environment["device"].startswith("GPU")
    if is_gpu and TORCH_ROW in rows and importlib.util.find_spec("torch"):
        tasks.append(("torch_lstm", TORCH_ROW))
    throughputs = measure_throughputs(tasks, options)
    return {
        "environment": probes[0].environment,
        "reference_environment": references[0].environment,
        "rows": {
            row: {
                "differences": compare_probes(probe, reference),
                "pairs_per_second": throughputs["training", row],
            }
            for row, probe, reference in zip(rows, probes, references, strict=True)
        },
        "torch_lstm_pairs_per_second": throughputs.get(("torch_lstm", TORCH_ROW)),
    }


def is_within_tolerance(row_result: Mapping[str, Any]) -> bool:
    """Returns whether no difference in `row_result` is NaN or above `TOLERANCE`."""
    return all(difference <= TOLERANCE for difference in row_result["differences"].values())


def render_report(results: Mapping[str, Any]) -> str:
    """Returns the `results` of `check_rows` as Markdown."""
    table_rows = [
        {"Row": row}
        | {f"Δ {name}": f"{value:.1e}" for name, value in result["differences"].items()}
        | {"Agrees": "yes" if is_within_tolerance(result) else "NO"}
        | {"Pairs/s": f"{result['pairs_per_second']:,.0f}"}
        for row, result in results["rows"].items()
    ]
    checked, reference = (
        f"{environment['device']} ({', '.join(map(' '.join, environment['versions'].items()))})"
        for environment in (results["environment"], results["reference_environment"])
    )
    torch_throughput = results["torch_lstm_pairs_per_second"]
    return join_paragraphs(
        format_table(table_rows),
        f"Checked: {checked}. Reference: {reference}. The differences are the mean over "
        f"{PROBE_STEP_COUNT} steps' losses, the first gradient norm's relative one, and the mean "
        f"over the final probabilities. The tolerance is {TOLERANCE}.",
        f"PyTorch's cuDNN {TORCH_ROW}: {torch_throughput:,.0f} pairs/s."
        if torch_throughput
        else "",
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the report, and exits with 1 if a row disagrees. `argv` defaults to `sys.argv`."""
    parser = Parser(prog="python -m experiments.gpu_check", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: every row")
    for task in "quora", "snli":
        parser.add_argument(
            f"--{task}", default="sample", metavar="PATH", help="pairs to time (default: sample)"
        )
    parser.add_argument("--vectors", default="random", help="as for train (default: random)")
    parser.add_argument("--encoder", default="random", help="as for train (default: random)")
    parser.add_argument("--steps", type=int, default=400, help="batches to time (default: 400)")
    parser.add_argument(
        "--jobs",
        type=int,
        default=max((os.cpu_count() or 1) // 4, 1),
        help="rows that compile at once, each with its own GPU memory (default: cores / 4)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the results")
    options = vars(parser.parse_args(argv))
    if min(options["steps"], options["jobs"]) < 1:
        parser.error("--steps and --jobs must be at least 1")
    rows = options["rows"] or [row for row in ROWS if row.startswith(("quora/", "snli/"))]
    with exit_on_user_error():
        for row in rows:
            find_row(row)
        results = check_rows(rows, options)
        if options["json"]:
            write_json(options["json"], results)
    print(render_report(results))
    sys.exit(not all(map(is_within_tolerance, results["rows"].values())))
