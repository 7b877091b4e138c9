"""Declares each subcommand of `qdup`: its arguments and its handler."""

from collections.abc import Callable

import qdup
from qdup.cli import handlers
from qdup.cli.arguments import (
    Parser,
    add_builder_option,
    add_column_options,
    add_encoding_option,
    add_model_source_options,
    add_training_options,
)
from qdup.cli.collection_commands import add_collection_commands
from qdup.cli.export import add_export_arguments, run_export
from qdup.cli.find import add_find_arguments, run_find
from qdup.cli.question_commands import TOPICS_SUMMARY, add_topics_arguments, run_topics
from qdup.cli.tensorboard import add_tensorboard_arguments, run_tensorboard
from qdup.models.registry import ROWS
from qdup.version import VERSION


def build_parser() -> Parser:
    """Builds the parser of the `qdup` command.

    Returns:
        A parser whose namespace has the subcommand's `handler` and that function's arguments.
    """
    parser = Parser(prog="qdup", description=qdup.__doc__)
    parser.add_argument("--version", action="version", version=VERSION)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_subcommand(name: str, handler: Callable[..., None], summary: str) -> Parser:
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(handler=handler)
        return subparser

    find_parser = add_subcommand(
        "find", run_find, "group the duplicates in a file of questions; prints CSV"
    )
    add_find_arguments(find_parser)
    add_collection_commands(add_subcommand)

    topics_parser = add_subcommand("topics", run_topics, TOPICS_SUMMARY)
    add_topics_arguments(topics_parser)
    _add_model_options(topics_parser)

    adapt_parser = add_subcommand(
        "adapt", handlers.run_adapt, "fit the matcher to your labelled pairs; prints JSON"
    )
    adapt_parser.add_argument(
        "pairs", metavar="FILE", help="has question1, question2 and is_duplicate"
    )
    adapt_parser.add_argument(
        "--out", metavar="DIR", required=True, help="a new directory for the matcher"
    )

    train_parser = add_subcommand(
        "train", handlers.run_train, "train a model, or resume it; prints its metrics as JSON"
    )
    train_parser.add_argument(
        "row",
        metavar="ROW|FILE.py:FUNCTION",
        help=", ".join(ROWS) + "; any of these models on quora/, snli/ or wikiqa/; or your builder",
    )
    train_parser.add_argument(
        "--out", metavar="DIR", help="the run directory (default: one under --runs)"
    )
    train_parser.add_argument(
        "--profile", action="store_true", help="record a few steps for TensorBoard's Profile tab"
    )
    add_model_source_options(train_parser)
    add_training_options(train_parser)

    evaluate_parser = add_subcommand(
        "evaluate", handlers.run_evaluate, "evaluate a model on labelled pairs; prints JSON"
    )
    evaluate_parser.add_argument(
        "run", metavar="MODEL", help="a matcher, as for --model, or a run's directory"
    )
    evaluate_parser.add_argument("pairs", metavar="FILE", help="labelled pairs, as for train")

    add_tensorboard_arguments(
        add_subcommand("tensorboard", run_tensorboard, "show the runs in TensorBoard, on localhost")
    )
    add_export_arguments(
        add_subcommand("export", run_export, "write a run as a model that works without qdup")
    )

    score_parser = add_subcommand(
        "score", handlers.run_score, "add a prediction and a score to each pair; prints CSV"
    )
    score_parser.add_argument(
        "pairs", metavar="FILE", help="has question1 and question2, or sentence1 and sentence2"
    )

    compare_parser = add_subcommand("compare", handlers.run_compare, "score one pair; prints JSON")
    compare_parser.add_argument("a", metavar="A", help="the first question")
    compare_parser.add_argument("b", metavar="B", help="the second question")
    compare_parser.add_argument(
        "--plot", metavar="PNG", help="plot the model's attention weights in this file"
    )

    analyse_parser = add_subcommand(
        "analyse", handlers.run_analyse, "compare runs on their test set; prints Markdown"
    )
    analyse_parser.add_argument(
        "runs", metavar="RUN", nargs="+", help="runs trained on the same data"
    )
    analyse_parser.add_argument(
        "--mistakes",
        metavar="N",
        type=int,
        default=5,
        help="misclassified pairs to list per run (default: 5)",
    )

    cache_parser = add_subcommand(
        "cache", handlers.run_cache_action, "inspect or clear the cache; prints JSON"
    )
    cache_parser.add_argument(
        "action",
        choices=("info", "clear"),
        help="info reports its directory, size and limits; clear deletes the files that qdup wrote",
    )

    shell_parser = add_subcommand("shell", handlers.run_shell, "score pairs interactively")

    for subparser in find_parser, adapt_parser, score_parser, compare_parser, shell_parser:
        _add_model_options(subparser)
    for subparser in train_parser, evaluate_parser:
        add_column_options(subparser)
    for subparser in evaluate_parser, analyse_parser:
        add_builder_option(subparser)
    for subparser in (
        find_parser,
        topics_parser,
        adapt_parser,
        train_parser,
        evaluate_parser,
        score_parser,
    ):
        add_encoding_option(subparser)
    return parser


def _add_model_options(parser: Parser) -> None:
    parser.add_argument(
        "--model",
        help="english (the default), fast, multilingual, hf:MODEL, or the directory of an "
        "encoder, an adapted matcher or a run",
    )
    parser.add_argument(
        "--encoder", metavar="DIR", help="the encoder's files, if they can't be downloaded"
    )
    add_builder_option(parser)
