"""Formats Markdown that is also readable as plain text in a terminal."""

import re
import textwrap
from collections.abc import Mapping, Sequence

LINE_WIDTH = 100


def format_table(rows: Sequence[Mapping[str, str]]) -> str:
    """Formats a Markdown table: the first column left-aligned, the others right-aligned.

    Args:
        rows: One mapping from column name to cell per row, all with the same keys in order.

    Returns:
        The table, with each column padded to one width.
    """
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    first_width, *other_widths = (max(2, *map(len, column)) for column in zip(*grid, strict=True))
    padded_rows = [
        [first_cell.ljust(first_width), *map(str.rjust, other_cells, other_widths)]
        for first_cell, *other_cells in grid
    ]
    padded_rows.insert(1, ["-" * first_width, *(":".rjust(width, "-") for width in other_widths)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded_rows)


def join_paragraphs(*blocks: str) -> str:
    """Joins Markdown blocks with blank lines.

    Args:
        *blocks: A single-line block is wrapped at `LINE_WIDTH`, a multi-line block (such as a
            table) is unchanged, and an empty block is omitted.

    Returns:
        The document.
    """
    return "\n\n".join(
        block if "\n" in block else textwrap.fill(block, LINE_WIDTH, break_on_hyphens=False)
        for block in blocks
        if block
    )


def format_percent(fraction: float | None) -> str:
    """Returns `fraction` in percent with one decimal place, or "-" for None."""
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def format_code_block(lines: Sequence[str]) -> str:
    """Returns `lines` as an indented code block, in which no markup is interpreted."""
    return "\n".join(f"    {replace_control_characters(line)}".rstrip() for line in lines)


def escape_markdown(text: str) -> str:
    """Returns `text` on one line with its markup escaped, for a table cell or a paragraph."""
    return re.sub(r"[\\`*\[\]<>|$&~]|\b_|_\b", r"\\\g<0>", replace_control_characters(text))


def replace_control_characters(text: str) -> str:
    """Returns `text` with a space for each control character, including newline and escape."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
