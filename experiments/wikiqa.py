"""Trains models for answer selection, on WikiQA by default, and prints their MAP and MRR."""

from collections.abc import Sequence

from experiments import provenance, tables
from experiments.result_table import (
    Cell,
    ResultRow,
    ResultTable,
    collect_counts,
    collect_metric,
)
from experiments.seeds import group_by_row
from qdup.errors import QdupError
from qdup.inference.run_directory import Metrics

DEFAULT_ROWS = "wikiqa/relation", "wikiqa/enhanced"


def build_table(results: Sequence[Metrics]) -> ResultTable:
    """Builds the table of ranking metrics.

    Args:
        results: The metrics of each row with each seed.

    Returns:
        The table.

    Raises:
        QdupError: The runs' data is not labelled for answer selection.
    """
    if "test_map" not in results[0]:
        raise QdupError(f"{results[0]['data']}: has no MAP; label each answer 1 if correct, or 0")
    rows = []
    for runs in group_by_row(results):
        cells: dict[str, Cell] = {
            f"{split.title()} {metric.upper()}": collect_metric(
                runs, f"{split}_{metric}", scale=1, number_format=".3f"
            )
            for split in ("dev", "test")
            for metric in ("map", "mrr")
        }
        cells["Epoch"] = collect_counts([run["best_epoch"] for run in runs])
        rows.append(ResultRow(runs[0]["row"].partition("/")[2], runs, cells))
    notes = [
        f"{tables.describe_inputs(results)} {provenance.describe_overrides(results)}".strip(),
        "MAP and MRR are means over the questions that have a correct answer, "
        f"{results[0]['test_answerable_questions']:,} on test, at the epoch with the best dev MAP.",
    ]
    return ResultTable("Answer selection.", rows, notes)


def main(argv: Sequence[str] | None = None) -> None:
    """Trains the rows and prints their table. `argv` defaults to `sys.argv`."""
    tables.run_table_command("wikiqa", [(row, {}) for row in DEFAULT_ROWS], build_table, argv)


if __name__ == "__main__":
    main()
