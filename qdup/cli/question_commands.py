"""The options that select a table's questions, and the `qdup topics` command."""

from typing import Any

import qdup
from qdup.cli.arguments import Parser, add_output_option, add_question_column_options
from qdup.cli.output import print_csv

TOPICS_SUMMARY = "find what a file of questions asks most; prints CSV"


def run_topics(**arguments: Any) -> None:
    """Prints `qdup.topics(**arguments)` as CSV, unless `out` names an output file."""
    table = qdup.topics(**arguments)
    if arguments["out"] is None:
        print_csv(table)


def add_question_arguments(parser: Parser, against_help: str, report_help: str) -> None:
    """Adds the arguments that `find` and `topics` share.

    Args:
        parser: The subcommand's parser.
        against_help: The description of `--against`.
        report_help: The description of `--report`.
    """
    add_question_column_options(parser)
    parser.add_argument("--against", metavar="FILE", help=against_help)
    parser.add_argument(
        "--against-column",
        metavar="NAME",
        action="append",
        default=[],
        help="the collection's --column",
    )
    parser.add_argument("--against-sheet", metavar="NAME", help="the collection's --sheet")
    parser.add_argument("--against-encoding", metavar="NAME", help="the collection's --encoding")
    parser.add_argument(
        "--mask-numbers", action="store_true", help="treat all numbers and ids as equal"
    )
    add_output_option(parser)
    parser.add_argument("--report", metavar="HTML", help=report_help)


def add_topics_arguments(parser: Parser) -> None:
    """Adds the arguments of `qdup topics` to `parser`."""
    parser.add_argument("questions", metavar="FILE", help="a table of questions, as for find")
    add_question_arguments(
        parser, "an FAQ; shows the topics that it doesn't cover", "also write a page with a chart"
    )
