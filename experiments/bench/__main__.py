"""Benchmarks qdup against plain Keras, PyTorch, sentence-transformers and SemHash."""

import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments.bench import commands, find_peers, find_scale, train_command, training
from experiments.bench.chart import plot_speedups
from qdup.cli import Parser, exit_on_user_error
from qdup.console import logger
from qdup.data.corpus import Corpus, load_corpus
from qdup.data.tasks import TASKS
from qdup.display.images import save_png
from qdup.errors import QdupError
from qdup.io.atomic import write_json
from qdup.models.registry import ROWS, find_row, is_extension

RENDERER_BY_PART: dict[str, Any] = {
    "training": training.format_report,
    "find": find_peers.render_report,
    "scale": find_scale.render_report,
    "train-command": train_command.render_report,
    "commands": commands.render_report,
}


def load_corpora(paths: list[str] | None, tasks: set[str]) -> dict[str, Corpus]:
    """Loads the benchmark's data.

    Args:
        paths: One file per task, whose labels determine the task; or `["sample"]`. None
            downloads the corpora.
        tasks: The tasks to load if `paths` names no file.

    Returns:
        The corpora by task name.
    """
    if not paths or paths == ["sample"]:
        return {task: load_corpus(paths[0] if paths else None, TASKS[task]) for task in tasks}
    corpora = (load_corpus(path, TASKS["quora"]) for path in paths)
    return {"quora" if corpus.labels.are_duplicates else "snli": corpus for corpus in corpora}


def run_benchmarks(
    selected_rows: list[str],
    selected_parts: list[str] | None,
    data_paths: list[str] | None,
    vectors_source: str | None,
    peer_python: str | None,
    round_count: int,
    runs_directory: Path,
) -> None:
    """Runs each part, prints its report, and saves its measurements as JSON.

    Args:
        selected_rows: The rows for the part `training`. Empty selects the papers' rows.
        selected_parts: Keys of `RENDERER_BY_PART`. None selects all, or only `training` if rows
            are selected.
        data_paths: As for `load_corpora`.
        vectors_source: The `--vectors` option of `qdup train`.
        peer_python: An interpreter that has PyTorch, sentence-transformers and SemHash.
        round_count: The number of timed repetitions.
        runs_directory: The parent of the new output directory.

    Raises:
        QdupError: The selection can't be run with these inputs, or a timed command failed.
    """
    parts = selected_parts or (["training"] if selected_rows else [*RENDERER_BY_PART])
    rows = _resolve_rows(selected_rows, parts)
    tasks = {row.partition("/")[0] for row in rows}
    if set(parts) - {"training"}:
        tasks.add("quora")
    corpora = load_corpora(data_paths, tasks)
    for task in tasks - corpora.keys():
        if selected_rows or selected_parts:
            raise QdupError(f"the selection needs {task} pairs; pass their file with --data")
        logger.info(f"Skipping the benchmarks that need {task} pairs.")
    if "find" in parts and not peer_python:
        raise QdupError("the part `find` needs a peer; pass its interpreter with --peer")
    output_directory = runs_directory / time.strftime("bench-%Y%m%d-%H%M%S")
    output_directory.mkdir(parents=True, exist_ok=True)
    if data_paths == ["sample"]:
        logger.info("The sample has a small vocabulary, so its ratios are not representative.")

    def measure_part(part: str, directory: Path) -> Any:
        if part == "training":
            return [
                training.time_row(row, corpora[task], peer_python, round_count)
                for row in rows
                if (task := row.partition("/")[0]) in corpora
            ]
        corpus = corpora["quora"]
        if part == "find":
            return find_peers.compare_with_peers(corpus, str(peer_python), round_count, directory)
        if part == "train-command":
            return train_command.measure_training(corpus, vectors_source, round_count, directory)
        if part == "scale":
            return find_scale.measure_scale(corpus, directory)
        return commands.measure_commands(corpus, directory)

    results: dict[str, Any] = {}
    for part in parts:
        if part != "training" and "quora" not in corpora:
            continue
        logger.info(f"Timing {part}.")
        with tempfile.TemporaryDirectory() as temporary_directory:
            results[part] = measure_part(part, Path(temporary_directory))
        write_json(output_directory / f"bench-{part}.json", results[part])
        print(RENDERER_BY_PART[part](results[part]), end="\n\n", flush=True)
    print(f"Medians and ranges. Rounds: {round_count}. Cores: {os.process_cpu_count()}.")
    if results.keys() & {"training", "find"}:
        save_png(plot_speedups(results), output_directory / "bench.png")
    logger.info(f"The results are in {output_directory}.")


def _resolve_rows(selected_rows: list[str], parts: list[str]) -> list[str]:
    for row in selected_rows:
        if find_row(row).input_type == "pieces":
            raise QdupError(f"the benchmark can't time {row}; `qdup train` prints its speed")
    if "training" in parts:
        return selected_rows or [row for row in ROWS if not is_extension(row)]
    if selected_rows:
        raise QdupError("only the part `training` takes rows; add it, or omit the rows")
    return []


def main(argv: Sequence[str] | None = None) -> None:
    """Runs the selected benchmarks. `argv` defaults to `sys.argv`."""
    parser = Parser(prog="python -m experiments.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="time only these rows' training")
    parser.add_argument("--part", action="append", choices=RENDERER_BY_PART, help="default: all")
    parser.add_argument(
        "--data", action="append", metavar="PATH|sample", help="one per task (default: download)"
    )
    parser.add_argument(
        "--vectors", metavar="FILE|hf:MODEL|random", help="for train-command (default: GloVe)"
    )
    parser.add_argument("--peer", metavar="PYTHON", help="has the peers")
    parser.add_argument("--rounds", type=int, default=3, help="timed repetitions (default: 3)")
    parser.add_argument(
        "--runs", type=Path, default="runs", metavar="DIR", help="the output directory's parent"
    )
    options = parser.parse_args(argv)
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1; received {options.rounds}")
    with exit_on_user_error():
        run_benchmarks(
            selected_rows=options.rows,
            selected_parts=options.part,
            data_paths=options.data,
            vectors_source=options.vectors,
            peer_python=options.peer,
            round_count=options.rounds,
            runs_directory=options.runs,
        )


if __name__ == "__main__":
    main()
