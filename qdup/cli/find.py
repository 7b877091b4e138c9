"""The arguments and the handler of `qdup find`."""

from pathlib import Path
from typing import Any

import qdup
from qdup.cli.arguments import Parser
from qdup.cli.output import print_csv
from qdup.cli.question_commands import add_question_arguments


def run_find(**arguments: Any) -> None:
    """Prints `qdup.find(**arguments)` as CSV, unless `out` names an output file."""
    table = qdup.find(**arguments)
    if arguments["out"] is None:
        print_csv(table)


def add_find_arguments(parser: Parser) -> None:
    """Adds the arguments of `qdup find` to `parser`."""
    parser.add_argument(
        "questions",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="CSV, TSV, XLSX, JSON, XML, or text with one question per line; several are joined",
    )
    add_question_arguments(
        parser,
        "search this file, or a collection's directory, for each question's duplicate",
        "also write a page on which to review the groups",
    )
    parser.add_argument("--id-column", metavar="NAME", help="the rows' ids; adds duplicate_of_id")
    parser.add_argument("--against-id-column", metavar="NAME", help="the collection's --id-column")
    parser.add_argument(
        "--labels", metavar="FILE", help="pairs that must or must not be grouped, from a review"
    )
    parser.add_argument(
        "--keep",
        choices=("central", "first"),
        default="central",
        help="which row represents a group (default: central)",
    )
    parser.add_argument("--unique", metavar="FILE", help="also write one row per group")
    parser.add_argument(
        "--threshold",
        metavar="P",
        type=float,
        help="the minimum score of a duplicate (default: the model's, 0.5)",
    )
