"""Measures how a collection's groups change as it grows, and compares them with `find`'s.

Usage: python -m experiments.collection.stability FILE [--rows N] [--trials N]

FILE has the columns `text` and `label`; rows with one label are duplicates.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import qdup
from experiments.matcher.metrics import compute_pairwise_metrics
from qdup.cli import Parser, exit_on_user_error
from qdup.cli.output import print_json
from qdup.collection.clusters import update_clusters
from qdup.console import track_progress
from qdup.data.questions import read_questions

APPENDED_FRACTION = 0.01


def measure_appending(texts: Sequence[str], directory: Path, trial_count: int) -> list[float]:
    """Appends 1% of new rows to copies of one collection.

    Args:
        texts: The old rows, and last the new rows of every trial.
        directory: An empty temporary directory.
        trial_count: The number of disjoint sets of new rows.

    Returns:
        For each trial, the fraction of the old rows that keep their group number.
    """
    old_count = int(len(texts) / (1 + trial_count * APPENDED_FRACTION))
    with qdup.Collection(directory / "base") as collection:
        collection.add(dict(enumerate(texts[:old_count])))
        old_numbers = collection.groups()["group"]
    fractions = []
    for trial, indices in enumerate(np.array_split(range(old_count, len(texts)), trial_count)):
        with qdup.Collection(shutil.copytree(collection.directory, directory / f"{trial}")) as copy:
            copy.add({int(index): texts[index] for index in indices})
            fractions.append(round((copy.groups()["group"][:old_count] == old_numbers).mean(), 4))
    return fractions


def group_row_by_row(texts: Sequence[str], directory: Path) -> np.ndarray:
    """Returns the groups of `texts` in a new collection `directory`, clustered after each row."""
    with qdup.Collection(directory) as collection:
        storage = collection.storage
        for index, text in track_progress([*enumerate(texts)], "Adding", "rows"):
            storage.write_items({str(index): text})
            update_clusters(storage.database, storage.read_index)
        return collection.groups()["group"].to_numpy()


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the measurements as JSON. `argv` defaults to `sys.argv`."""
    parser = Parser(description=__doc__)
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("--rows", type=int, default=3080, help="the last N (default: 3080)")
    parser.add_argument("--trials", type=int, default=5, help="of appending (default: 5)")
    options = parser.parse_args(argv)
    with exit_on_user_error(), tempfile.TemporaryDirectory() as directory:
        table = read_questions(options.path, "text").table.tail(options.rows)
        table = table.sample(frac=1, random_state=0)
        texts, labels = table["text"].tolist(), table["label"].to_numpy()
        results: dict[str, Any] = {
            "unchanged_numbers": measure_appending(texts, Path(directory), options.trials)
        }
        groups_by_name = {
            "find": qdup.find(texts)["group"].to_numpy(),
            "row_by_row": group_row_by_row(texts, Path(directory, "rows")),
        }
    for name, groups in groups_by_name.items():
        precision, f1 = compute_pairwise_metrics(groups, labels)
        results[name] = {"precision": round(precision, 3), "f1": round(f1, 3)}
    print_json(results)


if __name__ == "__main__":
    main()
