"""Writes results to stdout."""

from __future__ import annotations

import io
import json
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def print_csv(table: pd.DataFrame) -> None:
    """Writes `table` to stdout as CSV."""
    from qdup.io.tables.export import format_csv  # imports pandas, which --help doesn't need

    print_text(format_csv(table))


def print_text(text: str) -> None:
    """Writes `text` to stdout as UTF-8, without newline translation."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write(text)


def print_json(value: object) -> None:
    """Writes `value` to stdout as indented JSON."""
    print(json.dumps(value, indent=2))
