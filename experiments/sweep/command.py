"""Searches a row's settings, ranks them by dev accuracy, and optionally tests the best."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qdup
from experiments import tables
from experiments.sweep.plots import plot_sweep
from experiments.sweep.report import (
    describe_job,
    format_comparison,
    format_ranking,
    get_metric_name,
)
from experiments.sweep.search import run_search
from experiments.sweep.spaces import Point, build_search_space, make_grid_points, make_random_points
from experiments.sweep.storage import make_sqlite_url
from qdup.cli import Parser, add_training_options, exit_on_user_error
from qdup.console import logger
from qdup.display.images import save_png, validate_png_path
from qdup.errors import QdupError
from qdup.io.atomic import write_json
from qdup.models.registry import is_extension
from qdup.training.job import Job, find_embedding_source, plan_job

DEFAULT_RANDOM_TRIAL_COUNT = 20
MAX_TRIAL_COUNT = 10_000


def main(argv: Sequence[str] | None = None) -> None:
    """Runs a sweep with the command-line arguments `argv`, or with `sys.argv` if None."""
    parser = Parser(prog="python -m experiments.sweep", description=__doc__)
    add_argument = parser.add_argument
    add_argument("row", metavar="ROW", help="such as quora/bow")
    add_argument(
        "--search",
        dest="strategy",
        choices=["grid", "random"],
        help="default: grid for Table 1's rows",
    )
    add_argument(
        "--trials",
        dest="trial_count",
        type=int,
        metavar="N",
        help=f"default: the full grid, or {DEFAULT_RANDOM_TRIAL_COUNT}",
    )
    add_argument(
        "--no-prune", dest="prune", action="store_false", help="run every trial to completion"
    )
    add_argument(
        "--share", type=float, metavar="X", help="search on this fraction of the training pairs"
    )
    add_argument(
        "--also-vectors",
        nargs="+",
        default=[],
        metavar="FILE",
        help="vector sources to search in addition to --vectors",
    )
    add_argument(
        "--storage",
        dest="storage_url",
        metavar="URL",
        default=os.environ.get("QDUP_STORAGE"),
        help="a database that workers share (default: QDUP_STORAGE, or RUNS/sweeps.db)",
    )
    add_argument(
        "--test", action="store_true", help="then train and test the default and the best point"
    )
    add_argument(
        "--plot", dest="plot_name", metavar="PNG", help="default: RUNS/sweep-TASK-MODEL.png"
    )
    add_argument(
        "--json",
        dest="json_path",
        type=Path,
        metavar="FILE",
        help="also save the trials and the runs' metrics",
    )
    add_training_options(parser)
    with exit_on_user_error():
        _run_sweep(**vars(parser.parse_args(argv)))


def _run_sweep(
    *,
    row: str,
    strategy: str | None,
    trial_count: int | None,
    prune: bool,
    share: float | None,
    also_vectors: Sequence[str],
    storage_url: str | None,
    test: bool,
    plot_name: str | None,
    json_path: Path | None,
    data: str | None = None,
    vectors: str | None = None,
    encoder: str | None = None,
    runs: str = "runs",
    **fixed_settings: Any,
) -> None:
    """Runs the command. The arguments are the parsed options of `main`."""
    runs_directory = Path(runs).expanduser()
    default_plot_path = runs_directory / f"sweep-{row.replace('/', '-')}.png"
    plot_path = validate_png_path(plot_name) if plot_name else default_plot_path
    if trial_count is not None and not 1 <= trial_count <= MAX_TRIAL_COUNT:
        raise QdupError(f"--trials is {trial_count}; it must be from 1 to {MAX_TRIAL_COUNT:,}")
    if share is not None and not 0 < share <= 1:
        raise QdupError(f"--share is {share}; it must be above 0 and at most 1")
    is_table_1_row = row.startswith("quora/") and not is_extension(row)
    strategy = strategy or ("grid" if is_table_1_row else "random")

    search_settings = fixed_settings | ({} if share is None else {"train_share": share})
    jobs = [base_job := plan_job(row, data, vectors, encoder, search_settings)]
    for vectors_name in also_vectors:
        source = find_embedding_source(row, base_job.corpus, vectors_name, encoder)
        jobs.append(dataclasses.replace(base_job, source=source))
    points = _select_points(jobs, strategy, fixed_settings, trial_count)

    runs_directory.mkdir(parents=True, exist_ok=True)
    storage_url = storage_url or make_sqlite_url(runs_directory / "sweeps.db")
    log_directory = runs_directory / "sweeps"
    results = run_search(jobs, points, strategy, storage_url, log_directory, prune=prune)
    print(format_ranking(results, jobs), flush=True)
    title = f"{strategy.title()} search of {describe_job(base_job)}"
    save_png(plot_sweep(results, title, get_metric_name(base_job)), plot_path)
    logger.info(f"The plot is in {plot_path}.")

    test_runs = []
    if test:
        test_points = [points[0], max(results, key=lambda result: result.best_accuracy).point]
        for point in test_points:
            settings = fixed_settings | point
            point_vectors = [vectors, *also_vectors][settings.pop("vectors", 0)]
            test_runs.append(
                qdup.train(
                    row, data, point_vectors, encoder=encoder, runs=runs_directory, **settings
                )
            )
        test_runs = tables.with_ties(test_runs)
        print(f"\n{format_comparison(test_runs, test_points)}")
    if json_path:
        trials = [result._asdict() for result in results]
        write_json(json_path, {"trials": trials, "runs": test_runs})


def _select_points(
    jobs: Sequence[Job], strategy: str, fixed_settings: dict[str, Any], trial_count: int | None
) -> list[Point]:
    """Returns the points to evaluate, starting with the row's default settings."""
    space = build_search_space(jobs[0].row, strategy, fixed_settings, len(jobs))
    if not space:
        raise QdupError(f"every setting that the {strategy} search varies is fixed; omit one")
    # `vectors` is not a `Config` field; its default is source index 0.
    default_point = {name: getattr(jobs[0].config, name, 0) for name in space}
    if strategy == "grid":
        return make_grid_points(space, default_point)[:trial_count]
    return make_random_points(space, default_point, trial_count or DEFAULT_RANDOM_TRIAL_COUNT)
