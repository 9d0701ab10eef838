"""The routes that predict, in plain ASGI: FastAPI's routing and validation would cost more than a small model does."""

import asyncio
import json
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
from seqarena.serving.http.proxy import predicting_route
from seqarena.serving.http.routes import STOPPING, build_routes, error_response, is_trusted, require_served
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.replicas.endpoints import UnavailableError
from seqarena.serving.replicas.replica import Replica

_CLIENT_LEFT = 499
_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
)


@dataclass
class _Call:
    """A request for predictions, with the version and status under which it will be counted."""

    name: str
    streams: bool
    deadline: float
    """On the event loop's clock."""
    version: int | None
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
        request, path = Request(scope, receive), scope["path"].removeprefix(scope.get("root_path", ""))
        try:
            if path.startswith(GUARDED) and not is_trusted(request, self._digest):
                raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.")
            if route := predicting_route(scope):
                return await self._serve(route[1], route[2], request, send)
            # The HTTP server drops the body of a reply to HEAD.
            return await self._routes({**scope, "method": "GET"} if request.method == "HEAD" else scope, receive, send)
        except HTTPException as refusal:
            return await error_response(refusal)(scope, receive, send)

    async def _serve(self, name: str, verb: str, request: Request, send: Send) -> None:
        replica, began = self._replica, time.perf_counter()
        deadline = asyncio.get_running_loop().time() + self._options.request_timeout_s
        await require_served(name, replica)
        loaded = replica.endpoints.loaded.get(name)
        call = _Call(name, verb == "stream", deadline, loaded.champion.version if loaded else None)
        try:
            if replica.draining:
                raise HTTPException(503, STOPPING)
            async with self._bodies.receive(request, deadline) as body:
                with replica.in_flight():
                    async with asyncio.timeout_at(deadline):
                        endpoint = await replica.endpoints.get(name)
                    await self._answer(call, endpoint, body, request, send)
        except Exception as error:
            refusal = self._as_refusal(name, error)
            call.status = refusal.status_code
            raise refusal from None
        finally:
            replica.recorder.count("requests", name, call.version, call.status)
            replica.recorder.time("request_seconds", name, call.version, time.perf_counter() - began)

    async def _answer(self, call: _Call, endpoint: Endpoint, body: bytes, request: Request, send: Send) -> None:
        call.version = endpoint.champion.version
        if endpoint.queued >= self._options.max_queue:
            raise HTTPException(503, f"The queue of '{call.name}' is full. Try again shortly.")
        endpoint.queued += 1
        try:
            if call.streams:  # from the champion, since a failing canary could not fall back in mid-stream
                async with asyncio.timeout_at(call.deadline):
                    pieces = await endpoint.champion.stream(body)
                call.status, instances = await self._stream(call, pieces, send), 1
            else:
                async with asyncio.timeout_at(call.deadline):
                    answer = await endpoint.answer(body)
                head = f'{{"model":{json.dumps(call.name)},"version":{json.dumps(answer.version)},"predictions":'
                reply = Response(b"%b[%b]}" % (head.encode(), answer.json), media_type="application/json")
                await reply(request.scope, request.receive, send)
                call.version, call.status, instances = answer.version, 200, len(answer.predictions)
        finally:
            endpoint.queued -= 1
        if call.status == 200:
            self._replica.recorder.count("instances", call.name, call.version, by=instances)

    async def _stream(self, call: _Call, pieces: AsyncGenerator[str, None], send: Send) -> int:
        """Send server-sent events. Return the status for the metrics, since the client is sent 200 even on failure."""

        async def event(kind: str, **data: object) -> None:
            text = f"event: {kind}\ndata: {json.dumps({'model': call.name, 'version': call.version, **data})}\n\n"
            await send({"type": "http.response.body", "body": text.encode(), "more_body": kind == "text"})

        await send({"type": "http.response.start", "status": 200, "headers": list(_STREAM_HEADERS)})
        written = []
        try:
            async with asyncio.timeout_at(call.deadline), aclosing(pieces):
                async for piece in pieces:
                    written.append(piece)
                    await event("text", text=piece)
        except Exception as error:
            await event("error", error=(refusal := self._as_refusal(call.name, error)).detail)
            return refusal.status_code
        await event("end", predictions=[{"text": "".join(written)}])
        return 200

    def _as_refusal(self, name: str, error: Exception) -> HTTPException:
        if isinstance(error, HTTPException):
            return error
        if isinstance(error, InputError):
            return HTTPException(422, str(error))
        if isinstance(error, UnavailableError):
            return HTTPException(503, str(error))
        if isinstance(error, TimeoutError):
            return HTTPException(504, f"The request was not answered in {self._options.request_timeout_s:g} s.")
        if isinstance(error, ClientDisconnect):
            return HTTPException(_CLIENT_LEFT, "The request ended before its body did.")
        log_failure(f"The model {name}", error)
        return HTTPException(500, f"The model failed on this request, with {type(error).__name__}.")
