"""The routes that predict, in plain ASGI: FastAPI's routing and validation would cost more than a small model does."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from seqarena.components.base.errors import InputError
from seqarena.serving.base.background import log_failure
from seqarena.serving.http.bodies import BodyReceiver
from seqarena.serving.http.openapi import GUARDED
from seqarena.serving.http.proxy import predicting_route, route_path
from seqarena.serving.http.routes import STOPPING, build_routes, error_response, is_trusted, require_served
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.protocols import openai
from seqarena.serving.protocols.call import Call
from seqarena.serving.protocols.kserve import PredictCall
from seqarena.serving.replicas.endpoints import UnavailableError
from seqarena.serving.replicas.replica import Replica

_CLIENT_LEFT = 499
_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
)


@dataclass
class _Exchange:
    """A call to a model, with the version and status under which it will be counted."""

    call: Call
    request: Request
    send: Send
    deadline: float
    """On the event loop's clock."""
    is_served: bool = False
    """Whether the model is known to be served. Other names are not counted, or any client could add labels."""
    version: int | None = None
    status: int = _CLIENT_LEFT


class Gateway:
    """The ASGI application. It checks the key, and leaves the routes that do not predict to FastAPI."""

    def __init__(self, replica: Replica, digest: str | None) -> None:
        self._replica, self._digest, self._routes = replica, digest, build_routes(replica, digest)
        self._options, self._bodies = replica.options, BodyReceiver(replica.options)
        replica.on_drain = self._bodies.stop_uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        request, path = Request(scope, receive), route_path(scope)
        try:
            if path.startswith(GUARDED) and not is_trusted(request, self._digest):
                raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.")
            if call := self._call(request, path):
                deadline = asyncio.get_running_loop().time() + self._options.request_timeout_s
                return await self._serve(_Exchange(call, request, send, deadline))
            # The HTTP server drops the body of a reply to HEAD.
            return await self._routes({**scope, "method": "GET"} if request.method == "HEAD" else scope, receive, send)
        except HTTPException as refusal:
            return await error_response(refusal, path)(scope, receive, send)

    def _call(self, request: Request, path: str) -> Call | None:
        if route := predicting_route(request.scope):
            return PredictCall(self._options, route[1], streams=route[2] == "stream")
        if path in openai.ROUTES and request.method != "POST":
            raise HTTPException(405, f"{path} takes only POST.", {"Allow": "POST"})
        return openai.ROUTES[path](self._options) if path in openai.ROUTES else None

    async def _serve(self, exchange: _Exchange) -> None:
        replica, call, began = self._replica, exchange.call, time.perf_counter()
        try:
            if isinstance(call, PredictCall):  # its path has the name, so a wrong one need not wait for the body
                await self._find_model(exchange)
            if replica.draining:
                raise HTTPException(503, STOPPING)
            async with self._bodies.receive(exchange.request, exchange.deadline) as body:
                with replica.in_flight():
                    async with asyncio.timeout_at(exchange.deadline):
                        await call.read(body)
                        if not exchange.is_served:
                            await self._find_model(exchange)
                        endpoint = await replica.endpoints.get(call.name)
                    await self._answer(exchange, endpoint)
        except Exception as error:
            refusal = self._as_refusal(call, error)
            exchange.status = refusal.status_code
            raise refusal from None
        finally:
            if exchange.is_served:
                replica.recorder.count("requests", call.name, exchange.version, exchange.status)
                replica.recorder.time("request_seconds", call.name, exchange.version, time.perf_counter() - began)

    async def _find_model(self, exchange: _Exchange) -> None:
        await require_served(exchange.call.name, self._replica)
        loaded = self._replica.endpoints.loaded.get(exchange.call.name)
        exchange.is_served, exchange.version = True, loaded.champion.version if loaded else None

    async def _answer(self, exchange: _Exchange, endpoint: Endpoint) -> None:
        call, request, exchange.version = exchange.call, exchange.request, endpoint.champion.version
        if endpoint.queued >= self._options.max_queue:
            raise HTTPException(503, f"The queue of '{call.name}' is full. Try again shortly.")
        endpoint.queued += 1
        try:
            if call.streams:  # from the champion, since a failing canary could not fall back in mid-stream
                async with asyncio.timeout_at(exchange.deadline):
                    events = await call.events(endpoint.champion)
                exchange.status, instances = await self._stream(exchange, events), call.instances
            else:
                async with asyncio.timeout_at(exchange.deadline):
                    answer = await endpoint.answer(call.reply)
                await Response(answer.body, media_type="application/json")(
                    request.scope, request.receive, exchange.send
                )
                exchange.version, exchange.status, instances = answer.version, 200, len(answer.predictions)
        finally:
            endpoint.queued -= 1
        if exchange.status == 200:
            self._replica.recorder.count("instances", call.name, exchange.version, by=instances)

    async def _stream(self, exchange: _Exchange, events: AsyncGenerator[str, None]) -> int:
        """Send server-sent events. Return the status for the metrics, since the client is sent 200 even on failure."""
        send, status, last = exchange.send, 200, ""
        await send({"type": "http.response.start", "status": 200, "headers": list(_STREAM_HEADERS)})
        try:
            async with asyncio.timeout_at(exchange.deadline), aclosing(events):
                async for event in events:
                    await send({"type": "http.response.body", "body": event.encode(), "more_body": True})
        except Exception as error:
            refusal = self._as_refusal(exchange.call, error)
            status, last = refusal.status_code, exchange.call.error_event(refusal, exchange.version)
        await send({"type": "http.response.body", "body": last.encode(), "more_body": False})
        return status

    def _as_refusal(self, call: Call, error: Exception) -> HTTPException:
        if isinstance(error, HTTPException):
            return error
        if isinstance(error, InputError):
            return call.refusal(error)
        if isinstance(error, UnavailableError):
            return HTTPException(503, str(error))
        if isinstance(error, TimeoutError):
            return HTTPException(504, f"The request was not answered in {self._options.request_timeout_s:g} s.")
        if isinstance(error, ClientDisconnect):
            return HTTPException(_CLIENT_LEFT, "The request ended before its body did.")
        log_failure(f"The model {call.name}", error)
        return HTTPException(500, f"The model failed on this request, with {type(error).__name__}.")
