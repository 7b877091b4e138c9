"""Reads a collection of questions from a file, a DataFrame or a list."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from qdup.data.labels import DATAFRAME_SOURCE_NAME
from qdup.data.question_columns import select_question_columns
from qdup.errors import QdupError
from qdup.io.tables import limits
from qdup.io.tables.cells import format_cell, strip_surrogates
from qdup.io.tables.columns import QUESTION_COLUMN, normalize_column_name
from qdup.io.tables.dataframes import CSV_COLUMN_COUNT_ATTRIBUTE
from qdup.io.tables.reader import read_table

MAX_ROWS = 2_000_000
MAX_FAST_ROWS = 10_000_000  # for `find` with a static encoder
LIST_SOURCE_NAME = "the list"  # replaces a file name in messages

type QuestionSource = str | os.PathLike[str] | pd.DataFrame | Iterable[str]


class Questions(NamedTuple):
    """A table and its question texts.

    Attributes:
        table: Every row and column of the input.
        texts: One text per row, or "" if the row's text cells are blank.
    """

    table: pd.DataFrame
    texts: list[str]


def read_questions(
    source: QuestionSource,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    max_rows: int | None = None,
) -> Questions:
    """Reads a table, and extracts each row's text.

    Args:
        source: A file, a DataFrame or a list of texts.
        columns: The text columns, which are joined with newlines. If empty, one is inferred.
        sheet: A workbook's sheet, by name or number.
        encoding: The codec of a text file. None detects it.
        max_rows: Replaces `MAX_ROWS`, unless it is None.

    Returns:
        The table and its texts.

    Raises:
        QdupError: If `source` is unreadable or too large, or a column is missing or ambiguous.
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    max_rows = max_rows or MAX_ROWS
    if isinstance(source, str | os.PathLike):
        table, source_name = _read_file(source, columns, sheet, encoding, max_rows), str(source)
    elif isinstance(source, pd.DataFrame):
        table, source_name = source.copy(deep=False), DATAFRAME_SOURCE_NAME
        # The cells of an earlier result may have been modified, so they must be escaped on export.
        table.attrs.pop(CSV_COLUMN_COUNT_ATTRIBUTE, None)
    else:
        table, source_name = _convert_to_dataframe(source), LIST_SOURCE_NAME
    limits.check_limit(len(table), max_rows, "rows", source_name)
    if table.columns.empty:
        table = pd.DataFrame(dict.fromkeys(columns or [QUESTION_COLUMN], ""), table.index)

    table, column_indices = select_question_columns(table, columns, source_name)
    text_columns = [map(format_cell, table.iloc[:, index]) for index in column_indices]
    rows = zip(*text_columns, strict=True)
    texts = ["\n".join(filter(str.strip, map(strip_surrogates, row))) for row in rows]
    return Questions(table, texts)


def _read_file(
    path: str | os.PathLike[str],
    columns: list[str],
    sheet: str | None,
    encoding: str | None,
    max_rows: int,
) -> pd.DataFrame:
    table = read_table(
        Path(path).expanduser(),
        expected_columns={name: [normalize_column_name(name)] for name in columns},
        sheet=sheet,
        max_rows=max_rows,
        encoding=encoding,
        log_uncertain_header=True,
    )
    return table.reset_index(drop=True)


def _convert_to_dataframe(questions: Iterable[str]) -> pd.DataFrame:
    if isinstance(questions, pd.Series):
        return questions.to_frame(QUESTION_COLUMN)
    if isinstance(questions, bytes | dict) or not isinstance(questions, Iterable):
        raise QdupError(
            f"can't read questions from {type(questions).__name__}; "
            "pass a file's path, a DataFrame or a list of texts"
        )
    cells = list(questions)
    for row_number, cell in enumerate(cells, 1):
        if pd.api.types.is_list_like(cell):
            raise QdupError(
                f"{LIST_SOURCE_NAME}, row {row_number}: is not text; pass a DataFrame for a table"
            )
    return pd.DataFrame({QUESTION_COLUMN: pd.Series(cells, dtype=None if cells else str)})
