"""Runs `qdup serve` as a child process, and sends it requests."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from qdup.errors import QdupError

REQUEST_TIMEOUT_SECONDS = 120


class Server(NamedTuple):
    """A server that listens on loopback."""

    process: subprocess.Popen[str]
    port: int


class Client:
    """One persistent connection to `server`. It adds less latency than `requests` does."""

    def __init__(self, server: Server) -> None:
        self.connection = http.client.HTTPConnection(
            "127.0.0.1", server.port, timeout=REQUEST_TIMEOUT_SECONDS
        )

    def send_request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        """Sends `body` to `path` with `method`, and returns the status and any JSON response."""
        content = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, content, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        is_json, data = response.getheader("Content-Type") == "application/json", response.read()
        return response.status, json.loads(data) if is_json and data else None


def start_server(directory: Path) -> AbstractContextManager[Server]:
    """Returns `start_server_process` for the collection `directory`."""
    return start_server_process([sys.executable, "-m", "qdup", "serve", str(directory), "--port=0"])


@contextmanager
def start_server_process(command: list[str]) -> Iterator[Server]:
    """Yields the server that `command` starts once it is ready, and finally kills it."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = ""
            for line in process.stderr or ():
                if match := re.match(r"Serving .*:(\d+)$", line):
                    break
            else:
                raise QdupError(f"the server did not start: {line}")
            log_copier = threading.Thread(
                target=shutil.copyfileobj, args=(process.stderr, sys.stderr), daemon=True
            )
            log_copier.start()
            yield Server(process, int(match[1]))
        finally:
            process.kill()
        log_copier.join()
