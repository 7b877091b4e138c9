"""Binds the server's socket, derives its access policy from the address, and runs Uvicorn."""

import ipaddress
import re
import socket
from collections.abc import Sequence

import uvicorn

from qdup.collection.stored_collection import StoredCollection
from qdup.console import logger
from qdup.errors import QdupError
from qdup.server.access import AccessPolicy
from qdup.server.app import create_app

TOKEN_VARIABLE = "QDUP_TOKEN"
SHUTDOWN_TIMEOUT_SECONDS = 10


def create_listener(
    host: str, port: int, token: str | None, allowed_hosts: Sequence[str]
) -> tuple[socket.socket, AccessPolicy]:
    """Listens on an address.

    Args:
        host: An IP address or a host name.
        port: The TCP port. 0 selects a free one.
        token: The bearer token, or None.
        allowed_hosts: Further names by which clients reach the server.

    Returns:
        The socket, and the policy for its requests.

    Raises:
        QdupError: If the address is unavailable, or is not loopback and `token` is None.
    """
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise QdupError(f"{TOKEN_VARIABLE} must be printable ASCII without spaces")
    if not 0 <= port <= 65535:
        raise QdupError(f"the port is {port}; it must be from 0 to 65535")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        is_loopback = ipaddress.ip_address(address[0]).is_loopback
        if not is_loopback and token is None:
            raise QdupError(
                f"{host} is reachable from other machines, so it requires a token; "
                f"set {TOKEN_VARIABLE} to a long random value"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise QdupError(
            f"can't listen on {host!r}, port {port}: {error}; pass another --host or --port"
        ) from error
    # Connections inherit it. Nagle's algorithm would delay each response's body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    host_names = [*allowed_hosts, host, *([] if is_loopback else [socket.gethostname()])]
    return listener, AccessPolicy(token, {*map(str.lower, host_names)}, not is_loopback)


def create_server(collection: StoredCollection, policy: AccessPolicy) -> uvicorn.Server:
    """Loads the model and the index of `collection`, and returns its server under `policy`."""
    collection.search(["warm up"], 1)
    config = uvicorn.Config(
        create_app(collection, policy),
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    return uvicorn.Server(config)


def run_server(collection: StoredCollection, listener: socket.socket, policy: AccessPolicy) -> None:
    """Serves `collection` on `listener` under `policy`, until the process receives a signal."""
    server = create_server(collection, policy)
    address, port, *_ = listener.getsockname()
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    logger.info(f"Serving {collection.directory} ({collection.count_items():,} items) at {url}")
    server.run([listener])
