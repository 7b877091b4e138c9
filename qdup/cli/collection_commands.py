"""The arguments and handlers of `qdup collection`, `qdup search` and `qdup serve`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import qdup
from qdup.cli.arguments import (
    Parser,
    add_encoding_option,
    add_output_option,
    add_question_column_options,
)
from qdup.cli.output import print_csv, print_json

type AddSubcommand = Callable[[str, Callable[..., None], str], Parser]

# `main` would replace an omitted `model` with the default matcher, so its name here is `matcher`.
KEYWORD_BY_SETTING = {"matcher": "model", "threshold": "threshold", "mask_numbers": "mask_numbers"}


def add_collection_commands(add_subcommand: AddSubcommand) -> None:
    """Declares the three commands through `add_subcommand`, which takes a handler and a summary."""
    collection_parser = add_subcommand(
        "collection", _run_action, "keep a stored collection: add, remove, label, groups"
    )
    actions = collection_parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add_action(name: str, summary: str) -> Parser:
        return _add_directory(actions.add_parser(name, help=summary, description=summary))

    add_parser = add_action("add", "add or update items, by id; prints JSON")
    add_parser.add_argument("items", metavar="FILE", help="a table with ids and questions")
    add_parser.add_argument(
        "--id-column", metavar="NAME", default="id", help="the column of unique ids (default: id)"
    )
    _add_table_options(add_parser)
    _add_setting_options(add_parser)

    remove_parser = add_action("remove", "remove items and erase their text; prints JSON")
    remove_parser.add_argument("ids", metavar="ID", nargs="+")

    label_parser = add_action("label", "store labels that bind every later result; prints JSON")
    label_parser.add_argument("labels", metavar="FILE", help="has question1, question2 and label")
    add_encoding_option(label_parser)

    unlabel_parser = add_action("unlabel", "remove the label of one pair")
    unlabel_parser.add_argument("question1", metavar="A")
    unlabel_parser.add_argument("question2", metavar="B")

    add_output_option(add_action("labels", "list the stored labels; prints CSV"))

    groups_parser = add_action("groups", "list every item with its group; prints CSV")
    add_output_option(groups_parser)
    _add_setting_options(groups_parser)

    search_parser = _add_directory(
        add_subcommand("search", _run_action, "find a collection's most similar items; prints CSV")
    )
    search_parser.set_defaults(action="search")
    search_parser.add_argument("text", metavar="TEXT", nargs="?", help="the query")
    search_parser.add_argument(
        "--file", metavar="FILE", help="a table of queries, in place of TEXT"
    )
    search_parser.add_argument(
        "--top-k", metavar="N", type=int, default=5, help="results per query (default: 5)"
    )
    _add_table_options(search_parser)
    add_output_option(search_parser)

    serve_parser = _add_directory(
        add_subcommand("serve", _run_serve, "serve a collection's HTTP API and review page")
    )
    serve_parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="any address but loopback requires a token in QDUP_TOKEN (default: 127.0.0.1)",
    )
    serve_parser.add_argument(
        "--port", type=int, default=8000, help="0 selects a free one (default: 8000)"
    )
    serve_parser.add_argument(
        "--allow-host",
        metavar="NAME",
        action="append",
        default=[],
        help="another host name by which clients reach the server, such as a proxy's",
    )


def _run_action(action: str, directory: str, **arguments: Any) -> None:
    """Calls the method `action` of `qdup.Collection`, and prints its counts or its table."""
    settings = {keyword: arguments.pop(name, None) for name, keyword in KEYWORD_BY_SETTING.items()}
    with qdup.Collection(directory, create=action == "add", **settings) as collection:
        result = getattr(collection, action)(*arguments.pop("ids", ()), **arguments)
    if isinstance(result, dict):
        print_json(result)
    elif result is not None and arguments["out"] is None:
        print_csv(result)


def _run_serve(**arguments: Any) -> None:
    qdup.serve(**arguments)


def _add_directory(parser: Parser) -> Parser:
    parser.add_argument("directory", metavar="DIR", help="the collection's directory")
    return parser


def _add_table_options(parser: Parser) -> None:
    add_question_column_options(parser)
    add_encoding_option(parser)


def _add_setting_options(parser: Parser) -> None:
    group = parser.add_argument_group("settings, which are stored with the collection")
    group.add_argument(
        "--model", dest="matcher", metavar="MODEL", help="the matcher (default: english)"
    )
    group.add_argument(
        "--threshold",
        metavar="P",
        type=float,
        help="the minimum score of a duplicate (default: the matcher's)",
    )
    group.add_argument(
        "--mask-numbers",
        action=argparse.BooleanOptionalAction,
        help="match texts that differ only in numbers, such as order numbers",
    )
