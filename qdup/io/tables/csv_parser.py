"""A private instance of the CSV parser, with a field size limit of its own.

`csv.field_size_limit` is state of the `_csv` module object. Changing the shared one would affect
the host program, and restoring it would race with reads in other threads.
"""

from __future__ import annotations

import csv
import importlib.util
from typing import TYPE_CHECKING

from qdup.io.tables.limits import MAX_LINE_BYTES

if TYPE_CHECKING:
    private_csv = csv
else:
    _spec = importlib.util.find_spec("_csv")
    private_csv = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(private_csv)

private_csv.field_size_limit(MAX_LINE_BYTES)
