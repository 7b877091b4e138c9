"""`qdup.start_tensorboard`: serves runs, with a projector that works for every run directory."""

import importlib.util
import os
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from qdup.console import logger
from qdup.errors import QdupError
from qdup.runtime.startup import get_backend_name

MAX_PORT = 65_535


def start_tensorboard(runs: str | os.PathLike[str] = "runs", *, port: int = 6006) -> str:
    """Starts TensorBoard on localhost, in a thread that ends with this process.

    Args:
        runs: A run directory, or a parent of several. It need not exist yet.
        port: The TCP port. 0 selects a free one.

    Returns:
        The URL.

    Raises:
        QdupError: `port` is invalid or in use.
    """
    if not 0 <= port <= MAX_PORT:
        raise QdupError(f"port is {port}; it must be from 0 to {MAX_PORT}")
    runs = Path(runs).expanduser()
    if not runs.exists():
        logger.info(f"{runs} doesn't exist yet; TensorBoard will show runs once it does.")
    # The projector imports TensorFlow in a thread, which can deadlock with an import of Keras.
    if importlib.util.find_spec("tensorflow"):
        os.environ["KERAS_BACKEND"] = get_backend_name()
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        importlib.import_module("tensorflow")
    from tensorboard import program

    def create_server(application: WSGIApplication, flags: Any) -> Any:
        return program.WerkzeugServer(encode_projector_queries(application), flags)

    tensorboard = program.TensorBoard(server_class=create_server)
    tensorboard.configure(logdir=str(runs), host="localhost", port=port)
    try:
        return tensorboard.launch()
    except program.TensorBoardServerException as error:
        raise QdupError(f"{error.msg}; choose another port") from error


def encode_projector_queries(application: WSGIApplication) -> WSGIApplication:
    """Wraps `application`, so that the projector opens runs whose path has a `+`.

    The default run directories have one. The projector's page doesn't percent-encode a run's
    name, so the server would read it as a space.
    """

    def handle_request(environ: dict[str, Any], start_response: Any) -> Any:
        if "/plugin/projector/" in environ["PATH_INFO"]:
            environ["QUERY_STRING"] = environ["QUERY_STRING"].replace("+", "%2B")
        return application(environ, start_response)

    return handle_request
