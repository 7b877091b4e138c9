"""The `qdup` command: argument parsing and printing."""

import atexit
import gc
import sys
from collections.abc import Sequence

import qdup
from qdup.cli.arguments import Parser, add_training_options
from qdup.cli.error_handling import exit_on_user_error
from qdup.cli.subcommands import build_parser

__all__ = ["Parser", "add_training_options", "exit_on_user_error", "main"]


def main(argv: Sequence[str] | None = None) -> None:
    """Runs one subcommand.

    Args:
        argv: The command-line arguments. None reads `sys.argv`.

    Raises:
        SystemExit: The arguments or the input are invalid, or the command was interrupted.
    """
    atexit.register(gc.freeze)  # collecting TensorFlow's objects at exit takes seconds
    arguments = vars(build_parser().parse_args(argv))
    handler = arguments.pop("handler")
    with exit_on_user_error():
        if builder := arguments.pop("builder", None):
            from qdup.models.user_code import import_custom_layers

            import_custom_layers(builder)
        if "model" in arguments:
            arguments["model"] = qdup.load(arguments["model"], encoder=arguments.pop("encoder"))
        handler(**arguments)
        sys.stdout.flush()
