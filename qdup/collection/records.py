"""Converts a user's table or mapping to the records of a collection."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from qdup.collection.items import MAX_ID_LENGTH, Record
from qdup.data.ids import format_id, read_ids
from qdup.data.labels import DATAFRAME_SOURCE_NAME
from qdup.data.pairs import TableSource
from qdup.data.question_columns import select_question_columns
from qdup.data.questions import read_questions
from qdup.errors import QdupError
from qdup.io.tables.cells import format_cell, strip_surrogates
from qdup.io.tables.columns import find_name_indices
from qdup.io.tables.dataframes import CSV_COLUMN_COUNT_ATTRIBUTE


def build_records(
    source: TableSource | Mapping[Any, str],
    id_column: str,
    columns: Sequence[str],
    sheet: str | None,
    encoding: str | None,
) -> dict[str, Record | str]:
    """Reads and validates items.

    Args:
        source: A file, a DataFrame, or a mapping from id to text.
        id_column: The table's column of ids.
        columns: Its text columns. If empty, one is inferred.
        sheet: A workbook's sheet, by name or number.
        encoding: The codec of a text file. None detects it.

    Returns:
        Each id's record, or its text if `source` is a mapping.

    Raises:
        QdupError: If `source` is unreadable, or an id is blank, too long, or has two rows that
            differ.
    """
    if isinstance(source, Mapping):
        texts = read_questions(list(source.values())).texts
        return _index_by_id(map(format_id, source), texts, "the mapping")
    source_name = str(source) if isinstance(source, str | os.PathLike) else DATAFRAME_SOURCE_NAME
    table, texts = read_questions(source, columns, sheet, encoding)
    ids = read_ids(table, id_column, source_name)
    columns = [columns] if isinstance(columns, str) else columns
    _, text_indices = select_question_columns(table, columns, source_name)
    names = _deduplicate_names(map(str, table.columns))
    text_columns = [names[index] for index in text_indices]
    is_from_csv = table.attrs.get(CSV_COLUMN_COUNT_ATTRIBUTE) == len(names)
    # A column of ids that is named `id` would repeat the output's own.
    id_name = names[find_name_indices(list(table.columns), id_column)[0]] if ids else ""
    redundant_names = {id_name} - {*text_columns} if id_name.strip().casefold() == "id" else ()
    records = []
    for text, row in zip(texts, table.itertuples(False, None), strict=True):
        cells = dict(zip(names, (strip_surrogates(format_cell(cell)) for cell in row), strict=True))
        for name in redundant_names:
            del cells[name]
        records.append(Record(text, cells, text_columns, is_from_csv))
    return _index_by_id(ids, records, source_name)


def _index_by_id(
    ids: Iterable[str], contents: Iterable[Record | str], source_name: str
) -> dict[str, Record | str]:
    contents_by_id: dict[str, Record | str] = {}
    row_numbers: dict[str, int] = {}
    for row_number, (item_id, content) in enumerate(zip(ids, contents, strict=True), 1):
        location = f"{source_name}, row {row_number}"
        if not item_id:
            raise QdupError(f"{location}: the id is blank; give every row a unique id")
        if len(item_id) > MAX_ID_LENGTH:
            raise QdupError(
                f"{location}: the id exceeds {MAX_ID_LENGTH} characters; check --id-column"
            )
        if contents_by_id.setdefault(item_id, content) != content:
            raise QdupError(
                f"{location}: has the id {item_id!r}, as row {row_numbers[item_id]} does; "
                "give every row a unique id"
            )
        row_numbers.setdefault(item_id, row_number)
    return contents_by_id


def _deduplicate_names(names: Iterable[str]) -> list[str]:
    """Appends a number to each repeated name, as in `tag`, `tag (2)`."""
    unique_names: dict[str, None] = {}
    for name in names:
        unique_name, count = name, 1
        while unique_name in unique_names:
            unique_name, count = f"{name} ({count + 1})", count + 1
        unique_names[unique_name] = None
    return list(unique_names)
