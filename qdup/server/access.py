"""Refuses requests that another web site could have made a browser send, or that lack the token."""

import ipaddress
import secrets
from collections.abc import Collection
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

PUBLIC_PATHS = "/", "/healthz", "/openapi.json"  # they contain nothing of the collection


class AccessPolicy(NamedTuple):
    """Who may use the server.

    Attributes:
        token: The bearer token that requests must have. None requires none.
        host_names: The lowercase names that a `Host` header may have, besides localhost.
        allows_any_address: Whether it may be any IP address, and not only a loopback one. Unlike a
            name, an address can't be used for DNS rebinding.
    """

    token: str | None = None
    host_names: Collection[str] = ()
    allows_any_address: bool = False


class AccessMiddleware:
    """ASGI middleware that applies `policy` before `app` reads a request's body."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self.app, self.policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Sends a refusal, or passes `scope`, `receive` and `send` to the application."""
        refusal = self._find_refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _find_refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_allowed_host(host):
            message = "the Host header is not this server's; restart it with --allow-host NAME"
            return JSONResponse({"detail": message}, HTTPStatus.FORBIDDEN)
        own_origins = f"http://{host}", f"https://{host}"
        if headers.get("origin", own_origins[0]).lower() not in own_origins:
            message = "the Origin header is another site's; call the API from that site's backend"
            return JSONResponse({"detail": message}, HTTPStatus.FORBIDDEN)
        if self.policy.token is None or scope["path"] in PUBLIC_PATHS:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_valid = secrets.compare_digest(token.encode(), self.policy.token.encode())
        if scheme.lower() == "bearer" and is_valid:
            return None
        return JSONResponse(
            {"detail": "the token is missing or wrong; send `Authorization: Bearer TOKEN`"},
            HTTPStatus.UNAUTHORIZED,
            {"WWW-Authenticate": "Bearer"},
        )

    def _is_allowed_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or name in self.policy.host_names:
                return True
            return ipaddress.ip_address(name).is_loopback or self.policy.allows_any_address
        except ValueError:
            return False
