"""The subcommand `qdup export`."""

from typing import Any

import qdup
from qdup.cli.arguments import Parser, add_builder_option


def add_export_arguments(parser: Parser) -> None:
    """Adds the arguments of `run_export` to `parser`."""
    parser.add_argument("run", metavar="RUN", help="a directory that `qdup train` created")
    parser.add_argument("--out", metavar="DIR", required=True, help="a new or empty directory")
    add_builder_option(parser)


def run_export(**arguments: Any) -> None:
    """Calls `qdup.export(**arguments)`, which logs how to use the result."""
    qdup.export(**arguments)
