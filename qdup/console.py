"""Logging and progress bars. Both write to stderr, so that stdout contains only results."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Iterable
from typing import Any, Never

from tqdm import tqdm

_PROGRESS_BAR_OPTIONS: dict[str, Any] = {"leave": False, "disable": None, "delay": 0.5}


class ProgressBar(tqdm):  # type: ignore[type-arg]
    """A tqdm bar with a thread lock.

    tqdm's default lock spawns a resource tracker, which prints warnings if its parent is killed.
    """


ProgressBar.set_lock(threading.RLock())


class StderrHandler(logging.Handler):
    """A log handler that is compatible with progress bars and with a redirected `sys.stderr`."""

    def emit(self, record: logging.LogRecord) -> None:
        """Writes `record` to the current `sys.stderr`, above any progress bar."""
        ProgressBar.write(self.format(record), file=sys.stderr)


logger = logging.getLogger("qdup")
logger.addHandler(StderrHandler())
logger.propagate = False  # a handler on the root logger would repeat each message
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def track_progress[T](items: Iterable[T], title: str, unit: str) -> Iterable[T]:
    """Wraps an iterable in a progress bar, which appears after a delay if stderr is a terminal.

    Args:
        items: The iterable.
        title: The bar's label.
        unit: The plural name of the items.

    Returns:
        An iterable of the same items.
    """
    return ProgressBar(items, title, unit=f" {unit}", **_PROGRESS_BAR_OPTIONS)


def create_progress_bar(total: int, title: str, unit: str) -> tqdm[Never]:
    """Creates a progress bar like that of `track_progress`, for manual updates.

    Args:
        total: The number of items.
        title: The bar's label.
        unit: The plural name of the items.

    Returns:
        A context manager with an `update(item_count)` method.
    """
    return ProgressBar(desc=title, total=total, unit=f" {unit}", **_PROGRESS_BAR_OPTIONS)
