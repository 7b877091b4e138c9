"""Runs ASGI applications on loopback, in a thread of the test's process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from qdup.server.access import AccessPolicy
from qdup.server.app import create_app


@contextmanager
def serve_app(app):
    """Yields the URL of `app`, at a free port."""
    server = uvicorn.Server(
        uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def serve_collection(collection, token=None):
    """Returns a context manager that yields the URL of the `qdup.Collection` `collection`."""
    return serve_app(create_app(collection.storage, AccessPolicy(token)))
