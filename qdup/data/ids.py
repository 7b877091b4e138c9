"""Reads the user's ids for the rows of a table."""

import pandas as pd

from qdup.errors import QdupError
from qdup.io.tables.cells import format_cell, strip_surrogates
from qdup.io.tables.columns import find_name_indices, format_names


def format_id(cell: object) -> str:
    """Returns `cell` as an id: text without outer whitespace, in which a spreadsheet's 7.0 is 7."""
    is_integral = isinstance(cell, float) and cell.is_integer()
    return f"{cell:.0f}" if is_integral else strip_surrogates(format_cell(cell)).strip()


def read_ids(
    table: pd.DataFrame, id_column: str, source_name: str, option: str = "--id-column"
) -> list[str]:
    """Extracts a column of ids.

    Args:
        table: Any table.
        id_column: The column's name, which is matched ignoring case and punctuation.
        source_name: The table's name, for messages.
        option: The option that named the column, for messages.

    Returns:
        Each row's id, which may be blank or repeated.

    Raises:
        QdupError: If no column matches, or several do.
    """
    names = list(table.columns)
    match find_name_indices(names, id_column):
        case [index]:
            return [*map(format_id, table.iloc[:, index])]
        case [] if not len(table):
            return []
        case []:
            raise QdupError(
                f"{source_name}: no column {id_column!r} among {format_names(names)}; "
                f"set {option} to one of them"
            )
        case _:
            raise QdupError(f"{source_name}: two columns match {id_column!r}; rename or remove one")
