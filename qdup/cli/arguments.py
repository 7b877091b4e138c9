"""The parser class and the options that `qdup` shares with the experiment scripts."""

import argparse
import dataclasses
from typing import Any, NoReturn, cast

from qdup.models.config import Config
from qdup.models.registry import DEFAULT_ENCODER
from qdup.runtime.startup import DEVICES

METAVAR_BY_TYPE = {int: "N", str: "NAME"}


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        """Prints `message` to stderr and exits with status 2."""
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def add_encoding_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--encoding` to `parser`. If it is omitted, the function's default applies."""
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        default=argparse.SUPPRESS,
        help="the text file's encoding, such as utf-8 or cp1251 (default: detected)",
    )


def add_output_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--out` to the `parser` of a command that otherwise prints CSV."""
    parser.add_argument(
        "-o", "--out", metavar="FILE", help="write a .csv, .tsv, .xlsx or .jsonl file instead"
    )


def add_question_column_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that locate the questions in a table to `parser`."""
    parser.add_argument(
        "--column",
        metavar="NAME",
        action="append",
        default=[],
        help="the questions' column or dotted JSON path; repeat it to join several",
    )
    parser.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, by name or number")


def add_column_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that name the columns of labelled pairs to `parser`."""
    parser.add_argument(
        "--text-columns",
        nargs=2,
        metavar=("A", "B"),
        help="the columns of the two texts (default: detected)",
    )
    parser.add_argument(
        "--label-column", metavar="NAME", help="the column of the label (default: detected)"
    )


def add_builder_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--builder` to the `parser` of a command that loads a run. `main` consumes it."""
    parser.add_argument(
        "--builder", metavar="FILE.py", help="import this file, for a run's custom layers"
    )


def add_model_source_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options of `qdup train` for a user's builder and for initial weights to `parser`."""
    parser.add_argument(
        "--task", metavar="NAME", help="a builder's task: quora (the default), snli or wikiqa"
    )
    parser.add_argument(
        "--init-from", metavar="RUN", help="start from this run's weights, on any data"
    )


def add_training_options(parser: argparse.ArgumentParser) -> None:
    """Adds the input options of `qdup.train`, and one option per `Config` field.

    An omitted option is absent from the parsed namespace, so `qdup.train`'s default applies.

    Args:
        parser: The parser to extend.
    """
    input_group = parser.add_argument_group("inputs and runs", argument_default=argparse.SUPPRESS)
    input_group.add_argument(
        "--data", metavar="PATH|sample", help="labelled pairs (default: download the task's)"
    )
    input_group.add_argument(
        "--vectors",
        metavar="FILE|hf:MODEL|random",
        help="word vectors (default: download GloVe; random for the sample)",
    )
    input_group.add_argument(
        "--encoder",
        metavar="MODEL|DIR|random",
        help=f"the pretrained encoder of finetuned (default: download {DEFAULT_ENCODER}; "
        "random for the sample)",
    )
    input_group.add_argument(
        "--runs", metavar="DIR", help="the parent of the run directories (default: runs)"
    )
    input_group.add_argument(
        "--device", choices=DEVICES, help="gpu fails if there is none (default: auto, every GPU)"
    )
    config_group = parser.add_argument_group(
        "settings (default: the paper's for the row)", argument_default=argparse.SUPPRESS
    )
    for field in dataclasses.fields(Config):
        field_type = cast(type, field.type)
        keywords: dict[str, Any] = (
            {"action": argparse.BooleanOptionalAction}
            if field_type is bool
            else {"type": field_type, "metavar": METAVAR_BY_TYPE.get(field_type, "X")}
        )
        flag = "--" + field.name.replace("_", "-")
        config_group.add_argument(flag, help=field.metadata["help"], **keywords)
