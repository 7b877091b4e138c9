"""The command line and the notes that every result table shares."""

from __future__ import annotations

import argparse
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qdup
from experiments import provenance
from experiments.result_table import ResultTable
from experiments.table_formats import render_markdown, save_table
from qdup.analysis.predictions import read_predictions
from qdup.analysis.uncertainty import count_disagreements, is_significant
from qdup.api.loading import load_run
from qdup.cli import Parser, add_training_options, exit_on_user_error
from qdup.console import logger
from qdup.display.images import save_png, validate_png_path
from qdup.inference.run_directory import Metrics, RunDirectory, get_default_directory
from qdup.io.atomic import write_json
from qdup.io.hashing import hash_json
from qdup.models.registry import ROWS, find_row, is_extension

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type RunSpec = tuple[str, Mapping[str, Any]]  # a row's name, and overrides of its config
type TableBuilder = Callable[[Sequence[Metrics]], ResultTable]

MAX_ROWS_IN_FILE_NAME = 3


def list_paper_specs(task: str) -> list[RunSpec]:
    """Returns the registered rows of `task`'s paper table, without overrides."""
    return [(row, {}) for row in ROWS if row.startswith(f"{task}/") and not is_extension(row)]


def run_table_command(
    command_name: str,
    default_specs: Sequence[RunSpec],
    build_table: TableBuilder,
    argv: Sequence[str] | None,
    *,
    build_plot: Callable[[Sequence[Metrics]], Figure] | None = None,
) -> None:
    """Trains each run with each seed, then prints the table and saves it as CSV and LaTeX.

    Args:
        command_name: The module's name, and any fixed arguments; it also names the saved files.
        default_specs: The default runs. Any other row in `argv` gets the first row's overrides.
        build_table: Builds the table from the metrics of all runs, in seed order.
        argv: The command-line arguments. None reads `sys.argv`.
        build_plot: Plots the same metrics.
    """
    variants_by_row = defaultdict(list)
    for row, overrides in default_specs:
        variants_by_row[row].append(overrides)
    default_rows = list(variants_by_row)
    parser = _build_parser(command_name, default_rows, has_plot=build_plot is not None)
    options = vars(parser.parse_args(argv))
    selected_rows, json_path = options.pop("rows") or default_rows, options.pop("json")
    seed_count, first_seed = options.pop("seeds"), options.get("seed", 0)
    runs_directory = Path(options.get("runs", "runs")).expanduser()
    run_specs = [
        (row, overrides)
        for row in selected_rows
        for overrides in variants_by_row.get(row, variants_by_row[default_rows[0]])
    ]
    file_name = _build_file_name(command_name, selected_rows, default_rows, seed_count)
    with exit_on_user_error():
        plot_path = (plot_option := options.pop("plot", None)) and validate_png_path(plot_option)
        results: list[Metrics] = []
        for finished_count, seed in enumerate(range(first_seed, first_seed + seed_count), 1):
            runs = [
                qdup.train(row, **{**overrides, **options, "seed": seed})
                for row, overrides in run_specs
            ]
            if finished_count == 1:
                stem = runs_directory / _build_directory_name(run_specs, runs, options) / file_name
            results += with_ties(runs)
            table = build_table(results)
            if finished_count < seed_count:
                note = f"Incomplete: {finished_count} of {seed_count} seeds are included."
                partial_table = dataclasses.replace(table, notes=[note, *table.notes])
                csv_path, latex_path = save_table(partial_table, stem)
                logger.info(f"{note} The partial table is in {csv_path} and {latex_path}.")
        print(render_markdown(table))
        if json_path:
            write_json(json_path, results)
        csv_path, latex_path = save_table(table, stem)
        logger.info(f"The table is in {csv_path} and {latex_path}.")
        if build_plot:
            plot_path = plot_path or runs_directory / f"{command_name}.png"
            save_png(build_plot(results), plot_path)
            logger.info(f"The plot is in {plot_path}.")


def _build_parser(command_name: str, default_rows: Sequence[str], has_plot: bool) -> Parser:
    parser = Parser(prog=f"python -m experiments.{command_name}")
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"default: {', '.join(default_rows)}"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the runs' metrics")
    parser.add_argument(
        "--seeds",
        type=_parse_seed_count,
        default=1,
        metavar="N",
        help="runs per row, with consecutive seeds from --seed (default: 1)",
    )
    if has_plot:
        parser.add_argument("--plot", metavar="PNG", help=f"default: {command_name}.png in --runs")
    add_training_options(parser)
    return parser


def _parse_seed_count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer of at least 1; received {text!r}")
    return int(text)


def _build_file_name(
    command_name: str, rows: Sequence[str], default_rows: Sequence[str], seed_count: int
) -> str:
    """Returns NAME[+ROWS][+seeds=N], so that no selection overwrites another's files."""
    components = [command_name.replace(" ", "_")]
    if rows != default_rows:
        if len(rows) <= MAX_ROWS_IN_FILE_NAME:
            components += [row.replace("/", "-") for row in rows]
        else:
            components.append(f"rows={hash_json(rows)[:8]}")
    if seed_count > 1:
        components.append(f"seeds={seed_count}")
    return "+".join(components)


def _build_directory_name(
    run_specs: Sequence[RunSpec], runs: Sequence[Metrics], options: Mapping[str, Any]
) -> str:
    """Returns DATA+VECTORS+OVERRIDES, as for a run, with the `options` that change any config."""
    component_lists = []
    for (row, overrides), metrics in zip(run_specs, runs, strict=True):
        config = dataclasses.asdict(find_row(row).config) | dict(overrides)
        user_overrides = {
            name: options[name]
            for name in config
            if options.get(name, config[name]) != config[name]
        }
        settings = RunDirectory(Path(metrics["run"])).read_settings()
        run_directory = get_default_directory(Path(), settings, user_overrides)
        component_lists.append(run_directory.parts[0].split("+"))
    # Rows may differ in their vectors and overrides. The longest name sets the order of the union.
    component_lists.sort(key=len, reverse=True)
    return "+".join(dict.fromkeys(chain.from_iterable(component_lists)))


def with_ties(results: Sequence[Metrics]) -> list[Metrics]:
    """Adds pairwise significance tests to the metrics of runs with the same test set.

    Args:
        results: Return values of `qdup.train`.

    Returns:
        Each result without `run`, and with two more keys. `ties` lists the indices of the other
        results that do not differ significantly from it. `disagreements` has, for each result,
        the counts of test pairs on which only this run is correct, and on which only that one is.
    """
    correct_masks = [
        read_predictions(load_run(metrics["run"]))["is_correct"].to_numpy() for metrics in results
    ]
    extended_results = []
    for index, (metrics, mask) in enumerate(zip(results, correct_masks, strict=True)):
        extended_metrics = {name: value for name, value in metrics.items() if name != "run"}
        extended_metrics["ties"] = [
            other_index
            for other_index, other_mask in enumerate(correct_masks)
            if other_index != index and not is_significant(mask, other_mask)
        ]
        extended_metrics["disagreements"] = [
            count_disagreements(mask, other_mask) for other_mask in correct_masks
        ]
        extended_results.append(extended_metrics)
    return extended_results


def describe_inputs(results: Sequence[Metrics]) -> str:
    """Returns the note that names the data and the word vectors shared by `results`."""
    first_run = results[0]
    pair_count = sum(first_run[f"{split}_pairs"] for split in ("train", "dev", "test"))
    caveat = ", which says nothing about real text" if first_run["is_sample"] else ""
    vectors_name = next((run["vectors"] for run in results if run["vectors"] != "no"), "none")
    return (
        f"Data: {provenance.describe_data(first_run)}{caveat}; {pair_count:,} pairs, of which "
        f"{first_run['train_pairs']:,} for training. Vectors: {vectors_name}."
    )


def describe_accuracies(results: Sequence[Metrics]) -> str:
    """Returns the note on the accuracy columns, with the majority baseline of `results`."""
    return (
        "Train, Dev and Test are accuracies in percent, at the best epoch on dev. Always "
        f"predicting the majority class gives {results[0]['test_majority_accuracy']:.1%} on test."
    )
