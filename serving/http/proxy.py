"""Middleware for Serve's proxy: it sends a small body along with its request, and names the model for routing.

By default the replica looks the proxy up, fetches the body, and asks again for a disconnect. Those calls between
processes are half of Serve's overhead per request.
"""

import asyncio
import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seqarena.serving.base.options import SMALL_BODY

BODY = "seqarena.body"
"""The key of the scope under which the proxy puts the body."""

_PREDICTING = re.compile("/v1/models/([^/]*):(predict|stream)")
_NAMED_IN_BODY = re.compile("/v1/(chat/completions|completions|embeddings)")
_BUSY_MODEL = 16  # requests in flight; more go to any replica, or Serve would keep a busy model on one
_MOST_NAMES = 100_000  # Serve's router remembers for ever each name that no replica has
_BODY_WAIT = 0.25  # seconds; after that the replica waits for the body, since it knows the deadline


def inlining() -> list[Middleware]:
    """Serve calls this or `multiplexing` in each proxy, by the import path in `config.py`."""
    return [Middleware(InlineBodyMiddleware)]


def multiplexing() -> list[Middleware]:
    return [Middleware(ModelIdMiddleware), *inlining()]  # the last runs first, and a body may name the model


def route_path(scope: Scope) -> str:
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def predicting_route(scope: Scope) -> re.Match[str] | None:
    """The model's name and the verb, as groups, if the request asks for predictions in KServe's way."""
    if scope.get("method") != "POST":
        return None
    return _PREDICTING.fullmatch(route_path(scope))


class ModelIdMiddleware:
    """ASGI middleware that adds the header by which Serve prefers a replica that has the model loaded."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._in_flight: dict[str, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = _model_name(scope)[:100]
        if not name or (name not in self._in_flight and len(self._in_flight) >= _MOST_NAMES):
            return await self._app(scope, receive, send)
        self._in_flight[name] = self._in_flight.get(name, 0) + 1
        if self._in_flight[name] <= _BUSY_MODEL:
            scope["headers"] = [*scope["headers"], (b"serve_multiplexed_model_id", name.encode())]
        try:
            return await self._app(scope, receive, send)
        finally:
            self._in_flight[name] -= 1


class InlineBodyMiddleware:
    """ASGI middleware that copies a small body into the scope, if it arrives at once and in one message."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (_calls_a_model(scope) and _announces_small_body(scope)):
            return await self._app(scope, receive, send)
        unread = []
        with suppress(TimeoutError):
            async with asyncio.timeout(_BODY_WAIT):
                unread.append(first := await receive())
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


def _calls_a_model(scope: Scope) -> bool:
    return scope.get("method") == "POST" and bool(
        predicting_route(scope) or _NAMED_IN_BODY.fullmatch(route_path(scope))
    )


def _model_name(scope: Scope) -> str:
    """The name in the path or in an inlined body. It is empty if neither has one."""
    if route := predicting_route(scope):
        return route[1]
    with suppress(ValueError, LookupError, TypeError):  # the replica says what is wrong with the body
        if isinstance(name := from_json(scope[BODY])["model"], str):
            return name
    return ""


def _announces_small_body(scope: Scope) -> bool:
    length = dict(scope["headers"]).get(b"content-length", b"")
    return bool(length.isdigit() and int(length) <= SMALL_BODY)
