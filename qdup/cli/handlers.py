"""One handler per subcommand: it calls the public function and prints the result."""

from typing import Any

import qdup
from qdup.cli.output import print_csv, print_json, print_text

UNPRINTED_METRICS = "config", "history"  # both are in metrics.json


def run_adapt(**arguments: Any) -> None:
    """Prints `qdup.adapt(**arguments)` as JSON."""
    print_json(qdup.adapt(**arguments))


def run_train(**arguments: Any) -> None:
    """Prints `qdup.train(**arguments)` as JSON, without `UNPRINTED_METRICS`."""
    metrics = qdup.train(**arguments)
    print_json({name: value for name, value in metrics.items() if name not in UNPRINTED_METRICS})


def run_evaluate(**arguments: Any) -> None:
    """Prints `qdup.evaluate(**arguments)` as JSON."""
    print_json(qdup.evaluate(**arguments))


def run_score(**arguments: Any) -> None:
    """Prints `qdup.score(**arguments)` as CSV."""
    print_csv(qdup.score(**arguments))


def run_compare(**arguments: Any) -> None:
    """Prints `qdup.compare(**arguments)` as JSON."""
    print_json(qdup.compare(**arguments))


def run_analyse(**arguments: Any) -> None:
    """Prints `qdup.analyse(**arguments)` as Markdown."""
    print_text(f"{qdup.analyse(**arguments)}\n")


def run_cache_action(action: str) -> None:
    """Prints the result of `action`, which is `"info"` or `"clear"`, as JSON."""
    print_json(qdup.clear_cache() if action == "clear" else qdup.get_cache_info())


def run_shell(**arguments: Any) -> None:
    """Calls `qdup.shell(**arguments)`, which prints its own results."""
    qdup.shell(**arguments)
