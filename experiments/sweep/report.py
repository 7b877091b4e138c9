"""Formats the results of a sweep as Markdown."""

from collections.abc import Sequence

from experiments import intervals, tables
from experiments.sweep.search import TrialResult, format_point
from experiments.sweep.spaces import Point
from qdup.display.markdown import escape_markdown, format_percent, format_table, join_paragraphs
from qdup.inference.run_directory import Metrics
from qdup.training.job import Job


def describe_job(job: Job) -> str:
    """Returns the row, the overrides and the training data of `job` as a phrase."""
    corpus_name = "the model-written sample" if job.corpus.is_sample else job.corpus.name
    overrides = f" ({format_point(job.overrides)})" if job.overrides else ""
    return f"{job.row}{overrides}, trained on {len(job.corpus.train):,} pairs of {corpus_name}"


def get_metric_name(job: Job) -> str:
    """Returns the name of the dev metric that ranks the trials of `job`."""
    return "MAP" if job.corpus.labels.are_answers else "accuracy"


def format_ranking(results: Sequence[TrialResult], jobs: Sequence[Job]) -> str:
    """Ranks the trials by dev accuracy, or MAP.

    Args:
        results: The trials, in the order of their points.
        jobs: One job per vector source.

    Returns:
        A table with one row per trial, best first, and a caption.
    """
    records = []
    for number, result in sorted(enumerate(results, 1), key=lambda item: -item[1].best_accuracy):
        record = {"Trial": str(number)} | {name: str(value) for name, value in result.point.items()}
        if "vectors" in result.point:
            record["vectors"] = escape_markdown(jobs[result.point["vectors"]].source.name)
        record["Dev"] = format_percent(result.best_accuracy)
        record["Epochs"] = f"{'pruned at ' if result.pruned else ''}{len(result.dev_accuracies)}"
        records.append(record)
    return join_paragraphs(
        format_table(records),
        f"Dev is the best epoch's {get_metric_name(jobs[0])} in percent, on "
        f"{len(jobs[0].corpus.dev):,} pairs, of {describe_job(jobs[0])}.",
    )


def format_comparison(runs: Sequence[Metrics], points: Sequence[Point]) -> str:
    """Compares the default settings with the tuned settings.

    Args:
        runs: The metrics of the default run and of the tuned run, with their significance tests.
        points: The searched settings of those two runs.

    Returns:
        A table with the columns `Default` and `Tuned`, and a caption.
    """
    default_cells, tuned_cells = map(_format_run_cells, runs, points, strict=True)
    records = [
        {runs[0]["row"]: name, "Default": default_cells[name], "Tuned": tuned_cells[name]}
        for name in default_cells
    ]
    if points[0] == points[1]:
        summary = "No trial outperformed the row's default settings."
    elif "test_map" in runs[0]:
        gain = 100 * (runs[1]["test_map"] - runs[0]["test_map"])
        summary = f"On test, tuning gains {gain:+.1f} points of MAP."
    else:
        summary = f"On test, tuning gains {intervals.format_gain(runs[1], 0)} points."
    return join_paragraphs(format_table(records), f"{summary} {tables.describe_inputs(runs)}")


def _format_run_cells(metrics: Metrics, point: Point) -> dict[str, str]:
    cells = {
        name: escape_markdown(str(metrics[name] if name == "vectors" else value))
        for name, value in point.items()
    }
    for split in "train", "dev", "test":
        cells[split.title()] = format_percent(metrics[f"{split}_accuracy"])
        if f"{split}_map" in metrics:
            cells[f"{split.title()} MAP"] = format_percent(metrics[f"{split}_map"])
    return cells
