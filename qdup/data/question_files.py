"""Reads one table of questions or concatenates several files, with each row's id."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from qdup.data.ids import read_ids
from qdup.data.labels import DATAFRAME_SOURCE_NAME
from qdup.data.questions import MAX_ROWS, QuestionSource, read_questions
from qdup.io.tables import limits
from qdup.io.tables.columns import normalize_column_name
from qdup.io.tables.dataframes import CSV_COLUMN_COUNT_ATTRIBUTE
from qdup.io.tables.export import append_columns


class IdentifiedQuestions(NamedTuple):
    """A table and, for each row, its text and id. `ids` is empty without an id column."""

    table: pd.DataFrame
    texts: list[str]
    ids: list[str]


def split_sources(source: QuestionSource | Sequence[os.PathLike[str]]) -> list[QuestionSource]:
    """Returns the files of a list of `Path` objects, or else `source` alone. A `str` is a text."""
    if isinstance(source, list | tuple) and source and isinstance(source[0], os.PathLike):
        return [*map(Path, source)]
    return [source]  # type: ignore[list-item]


def read_identified_questions(
    sources: Sequence[QuestionSource],
    columns: Sequence[str],
    id_column: str | None,
    sheet: str | None,
    encoding: str | None,
    max_rows: int | None = None,
) -> IdentifiedQuestions:
    """Reads tables as one.

    Args:
        sources: A result of `split_sources`.
        columns: The text columns. If empty, each table's is inferred.
        id_column: The column of ids, or None.
        sheet: Each workbook's sheet.
        encoding: Each text file's codec. None detects it.
        max_rows: Replaces `MAX_ROWS`, unless it is None.

    Returns:
        The rows in order. Several files are aligned by column name, and gain the column `file`.

    Raises:
        QdupError: If a source is unreadable or lacks a column, or they have too many rows.
    """
    tables, texts, ids = [], [], []
    for source in sources:
        questions = read_questions(source, columns, sheet, encoding, max_rows)
        name = str(source) if isinstance(source, str | os.PathLike) else DATAFRAME_SOURCE_NAME
        tables.append(questions.table)
        texts += questions.texts
        ids += read_ids(questions.table, id_column, name) if id_column else []
        limits.check_limit(len(texts), max_rows or MAX_ROWS, "rows", "the input")
    if len(tables) == 1:
        return IdentifiedQuestions(tables[0], texts, ids)
    file_names = [str(path) for path, rows in zip(sources, tables, strict=True) for _ in rows.index]
    table = append_columns(_concatenate_tables(tables), {"file": file_names})
    return IdentifiedQuestions(table, texts, ids)


def _concatenate_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Aligns the nth column of each normalized name. As objects, integers survive missing cells."""
    positions: dict[tuple[str, int], int] = {}
    names: dict[int, object] = {}  # by position, as the first table spells them
    aligned_tables = []
    for table in tables:
        occurrences, keys = Counter[str](), []
        for name in table.columns:
            occurrences[key := normalize_column_name(name)] += 1
            keys.append(positions.setdefault((key, occurrences[key]), len(positions)))
            names.setdefault(keys[-1], name)
        aligned_tables.append(table.astype(object).set_axis(keys, axis="columns"))
    result = pd.concat(aligned_tables, ignore_index=True).reindex(columns=range(len(positions)))
    result = result.set_axis(list(names.values()), axis="columns")
    result.attrs.pop(CSV_COLUMN_COUNT_ATTRIBUTE, None)
    if all(table.attrs.get(CSV_COLUMN_COUNT_ATTRIBUTE) == table.shape[1] for table in tables):
        result.attrs[CSV_COLUMN_COUNT_ATTRIBUTE] = len(positions)
    return result
