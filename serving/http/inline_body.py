"""Send a small body along with its request, from Serve's proxy to the replica.

By default the replica looks the proxy up, fetches the body, and asks again for a disconnect. Those calls between
processes are half of Serve's overhead per request.
"""

import asyncio
from typing import Any

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SETTING = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": f"{__name__}.middleware"}
BODY = "seqarena.body"
"""The key of the scope under which the proxy puts the body."""

_SMALL = 64 * 1024


def middleware() -> list[Middleware]:
    """Build the proxy's middleware list. Serve calls this in each proxy."""
    return [Middleware(InlineBodyMiddleware)]


class InlineBodyMiddleware:
    """ASGI middleware that copies a small body into the scope, if it arrives in one message."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not _announces_small_body(scope):
            return await self._app(scope, receive, send)
        unread = [first := await receive()]
        if first["type"] == "http.request" and not first.get("more_body"):
            scope[BODY] = first.get("body", b"")

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)


def stop_fetching() -> None:
    """Stop Serve from fetching a body that is already in the scope. Call it once in a replica.

    A client's disconnect is still noticed, because the proxy then cancels the request.
    """
    from ray.serve._private import common

    kind: Any = common.StreamingHTTPRequest
    fetcher = kind.receive_asgi_messages

    def unless_inlined(request: Any) -> Any:
        return (lambda _: asyncio.Future()) if BODY in request.asgi_scope else fetcher.__get__(request)

    kind.receive_asgi_messages = property(unless_inlined)


def _announces_small_body(scope: Scope) -> bool:
    length = dict(scope["headers"]).get(b"content-length", b"")
    return bool(length.isdigit() and int(length) <= _SMALL)
