"""`qdup.serve`: serves a collection over HTTP."""

import os
from collections.abc import Sequence

from qdup.api.collection import Collection


def serve(
    directory: str | os.PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    token: str | None = None,
    allow_host: Sequence[str] = (),
) -> None:
    """Serves a collection's API and review page, until the process is interrupted.

    Args:
        directory: The collection, which is created if it is missing.
        host: The address to listen on. Any but a loopback address requires `token`.
        port: The TCP port. 0 selects a free one, which is logged.
        token: The bearer token that requests must have. None reads `QDUP_TOKEN`.
        allow_host: Further host names by which clients reach the server, such as a proxy's.

    Raises:
        QdupError: If the address is unavailable or requires a token, or `directory` can't be used.
    """
    from qdup.server.listener import TOKEN_VARIABLE, create_listener, run_server  # slow to import

    token = token or os.environ.get(TOKEN_VARIABLE) or None
    allowed_hosts = [allow_host] if isinstance(allow_host, str) else allow_host
    listener, policy = create_listener(host, port, token, allowed_hosts)
    with listener, Collection(directory) as collection:
        run_server(collection.storage, listener, policy)
