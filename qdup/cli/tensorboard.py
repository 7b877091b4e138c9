"""The subcommand `qdup tensorboard`."""

import os
import threading

import qdup
from qdup.cli.arguments import Parser
from qdup.console import logger


def add_tensorboard_arguments(parser: Parser) -> None:
    """Adds the arguments of `run_tensorboard` to `parser`."""
    parser.add_argument(
        "runs", metavar="DIR", nargs="?", default="runs", help="a run or its parent (default: runs)"
    )
    parser.add_argument("--port", metavar="N", type=int, default=6006, help="default: 6006")


def run_tensorboard(runs: str, port: int) -> None:
    """Serves `runs` on `port` until the process is interrupted."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # its notice precedes the log level
    logger.info(f"TensorBoard is at {qdup.start_tensorboard(runs, port=port)}; Ctrl-C stops it.")
    threading.Event().wait()
