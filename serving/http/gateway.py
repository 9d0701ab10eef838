"""The routes that predict, in plain ASGI: FastAPI's routing and validation would cost more than a small model does."""

import json
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from seqarena.components.base.errors import InputError
from seqarena.serving.base.background import log_failure
from seqarena.serving.http.inline_body import BODY
from seqarena.serving.http.openapi import GUARDED
from seqarena.serving.http.routes import STOPPING, build_routes, error_response, is_trusted, not_served
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.replica import Replica
from seqarena.serving.models.request import PredictRequest, offload_if_large, read

_PREDICTING = re.compile("/v1/models/([^/]*):(predict|stream)")
_CLIENT_LEFT = 499


class Gateway:
    """The ASGI application. It checks the key, and leaves the routes that do not predict to FastAPI."""

    def __init__(self, replica: Replica, digest: str | None) -> None:
        self._replica, self._digest, self._routes = replica, digest, build_routes(replica, digest)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        request, path = Request(scope, receive), scope["path"].removeprefix(scope.get("root_path", ""))
        try:
            if path.startswith(GUARDED) and not is_trusted(request, self._digest):
                raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.")
            if request.method != "POST" or not (route := _PREDICTING.fullmatch(path)):
                return await self._routes(scope, receive, send)
            if (endpoint := self._replica.endpoints.get(route[1])) is None:
                raise not_served(route[1], self._replica)
            return await self._serve(endpoint, route[2], request, send)
        except HTTPException as refusal:
            return await error_response(refusal)(scope, receive, send)

    async def _serve(self, endpoint: Endpoint, verb: str, request: Request, send: Send) -> None:
        recorder, name = self._replica.recorder, endpoint.name
        began, status, version = time.perf_counter(), _CLIENT_LEFT, endpoint.champion.version
        endpoint.queued += 1
        try:
            asked = await self._admit(endpoint, request)
            if verb == "stream":
                model = endpoint.champion  # a failing canary could not fall back in mid-stream
                version = model.version
                status = await _stream(send, name, version, await model.stream(asked))
            else:
                answer = await endpoint.answer(asked)
                version, status = answer.version, 200
                head = f'{{"model":{json.dumps(name)},"version":{json.dumps(version)},"predictions":'
                reply = Response(b"%b%b}" % (head.encode(), answer.json), media_type="application/json")
                await reply(request.scope, request.receive, send)
            if status == 200:
                recorder.count("instances", name, version, by=len(asked.instances))
        except Exception as error:
            refusal = _as_refusal(name, error)
            status = refusal.status_code
            raise refusal from None
        finally:
            endpoint.queued -= 1
            recorder.count("requests", name, version, status)
            recorder.time("request_seconds", name, version, time.perf_counter() - began)

    async def _admit(self, endpoint: Endpoint, request: Request) -> PredictRequest:
        options = self._replica.options
        if self._replica.draining:
            raise HTTPException(503, STOPPING)
        if endpoint.queued > options.max_queue:
            raise HTTPException(503, f"The queue of '{endpoint.name}' is full. Try again shortly.")
        if (body := await _receive_body(request, options.max_body_mib * 2**20)) is None:
            raise HTTPException(413, f"The body is larger than {options.max_body_mib:g} MiB.")
        return await offload_if_large(len(body), read, body, options)


async def _receive_body(request: Request, limit: float) -> bytes | None:
    """Read the body, or return None as soon as it is known to have more than `limit` bytes."""
    if (announced := request.headers.get("content-length", "")).isdecimal() and int(announced) > limit:
        return None
    if BODY in request.scope:  # it is as long as was announced, and `receive` gives nothing
        return bytes(request.scope[BODY])
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)


async def _stream(send: Send, name: str, version: int | None, pieces: AsyncGenerator[str, None]) -> int:
    """Stream server-sent events. Return the status for the metrics, since the client is sent 200 even on failure."""

    async def event(kind: str, **data: object) -> None:
        text = f"event: {kind}\ndata: {json.dumps({'model': name, 'version': version, **data})}\n\n"
        await send({"type": "http.response.body", "body": text.encode(), "more_body": kind == "text"})

    headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    written = []
    try:
        async with aclosing(pieces):
            async for piece in pieces:
                written.append(piece)
                await event("text", text=piece)
    except Exception as error:
        await event("error", error=_as_refusal(name, error).detail)
        return 500
    await event("end", predictions=[{"text": "".join(written)}])
    return 200


def _as_refusal(name: str, error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, InputError):
        return HTTPException(422, str(error))
    if isinstance(error, ClientDisconnect):
        return HTTPException(_CLIENT_LEFT, "The request ended before its body did.")
    log_failure(f"The model {name}", error)
    return HTTPException(500, f"The model failed on this request, with {type(error).__name__}.")
