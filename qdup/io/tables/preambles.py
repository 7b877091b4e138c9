"""Detects a header that follows a preamble too long or too irregular for `detect_header`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, tee

from qdup.errors import QdupError
from qdup.io.tables.columns import (
    DEFAULT_EXPECTED_COLUMNS,
    ExpectedColumns,
    count_expected_columns,
    normalize_column_name,
)
from qdup.io.tables.headers import (
    HEADER_SEARCH_ROWS,
    KNOWN_COLUMN_NAMES,
    LOOKAHEAD_ROWS,
    count_nonblank_cells,
    is_header_row,
    is_name_row,
)

MIN_PREAMBLE_LINES = 10  # fewer one-column rows are no evidence that a wider row is a header


def find_late_header(
    rows: Iterable[tuple[int, Sequence[str]]],
    detected_header: Sequence[str],
    expected_columns: ExpectedColumns,
) -> int | None:
    """Searches for a row of names that is wider than the preceding rows, or has only known names.

    Args:
        rows: The line number and the cells of every row in the file.
        detected_header: The header that `detect_header` selected, or empty.
        expected_columns: The columns to read. A `detected_header` with one of them is accepted.

    Returns:
        The line number of a more likely header than `detected_header`, or None.
    """
    header_width = count_nonblank_cells(detected_header)
    expected_columns = expected_columns or DEFAULT_EXPECTED_COLUMNS
    if header_width > 1 and count_expected_columns(detected_header, expected_columns):
        return None
    width_counts = Counter[int]()
    [remaining_rows] = tee(rows, 1)
    for line_number, row in remaining_rows:
        if len(row) == 1 and row[0].strip():  # a fast path, for a file with one column
            width_counts[1] += 1
            continue
        width, is_prose = count_nonblank_cells(row), _is_prose(row)
        has_preamble = width_counts or line_number > HEADER_SEARCH_ROWS
        if width > 1 and row != detected_header and has_preamble:
            modal_width = max(width_counts, key=width_counts.__getitem__, default=0)
            is_wider = not is_prose and width > max(header_width, modal_width)
            if _has_only_known_names(row) or (is_wider and is_name_row(row)):
                [lookahead] = tee(remaining_rows, 1)
                data_rows = [
                    cells if is_prose or not _is_prose(cells) else ["".join(cells)]
                    for _, cells in islice(lookahead, LOOKAHEAD_ROWS)
                    if count_nonblank_cells(cells)
                ]
                require_known_name = modal_width > 1 or line_number <= MIN_PREAMBLE_LINES
                if is_header_row(row, data_rows, require_known_name=require_known_name):
                    return line_number
        if width:
            width_counts[1 if is_prose else width] += 1
    return None


def build_late_header_error(line_number: int, source_name: str) -> QdupError:
    """Builds the error for a header that `find_late_header` found.

    Args:
        line_number: The header's line number.
        source_name: The file's name.

    Returns:
        The error to raise.
    """
    return QdupError(
        f"{source_name}, line {line_number}: appears to be the header, but the preceding lines "
        "are too many or too irregular to skip as titles; delete them"
    )


def _is_prose(row: Sequence[str]) -> bool:
    """Returns whether `row` is a sentence that was split at its commas."""
    return any(cell.startswith(" ") for cell in row[1:])


def _has_only_known_names(row: Sequence[str]) -> bool:
    return all(
        len(cell) < 30 and normalize_column_name(cell) in KNOWN_COLUMN_NAMES for cell in row if cell
    )
