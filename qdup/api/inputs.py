"""The handling of arguments that `find`, `topics` and `Collection` share."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from qdup.data.questions import Questions, QuestionSource, read_questions
from qdup.errors import QdupError
from qdup.io.atomic import validate_output_path
from qdup.io.tables.export import TABLE_SUFFIXES

REPORT_SUFFIXES = ".html", ".htm"


def validate_threshold(threshold: float | None) -> None:
    """Raises `QdupError` unless `threshold` is None or in (0, 1]."""
    if threshold is not None and not 0 < threshold <= 1:
        raise QdupError(f"the threshold is {threshold}; it must be above 0 and at most 1")


def validate_outputs(
    out: str | os.PathLike[str] | None, report: str | os.PathLike[str] | None, *sources: object
) -> tuple[Path | None, Path | None]:
    """Returns `out` and `report` as paths, after checking that they overwrite none of `sources`."""
    input_paths = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    return (
        None if out is None else validate_output_path(out, input_paths, TABLE_SUFFIXES),
        None if report is None else validate_output_path(report, input_paths, REPORT_SUFFIXES),
    )


def read_collection(
    source: QuestionSource | None,
    columns: Sequence[str],
    default_columns: Sequence[str],
    sheet: str | None,
    encoding: str | None,
) -> Questions | None:
    """Reads the argument `against`.

    Args:
        source: A file, a DataFrame, a list of texts, or None.
        columns: Its text columns.
        default_columns: Are read if `columns` is empty and `source` has them.
        sheet: A workbook's sheet.
        encoding: The codec of a text file.

    Returns:
        The collection, or None if `source` is None.

    Raises:
        QdupError: If it can't be read. The message names the `--against-*` options.
    """
    if source is None:
        if columns or sheet or encoding:
            raise QdupError(
                "--against-column, --against-sheet and --against-encoding need --against"
            )
        return None
    if default_columns and not columns and isinstance(source, str | os.PathLike | pd.DataFrame):
        with suppress(QdupError):
            return read_questions(source, default_columns, sheet, encoding)
    try:
        return read_questions(source, columns, sheet, encoding)
    except QdupError as error:
        message = re.sub(r" --(column|sheet|encoding)\b", r" --against-\1", str(error))
        raise QdupError(message) from error


def get_display_name(source: object, default: str) -> str:
    """Returns the file name of `source`, or `default` if it is not a path."""
    return Path(source).name if isinstance(source, str | os.PathLike) else default
