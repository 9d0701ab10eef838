"""The routes that predict, in plain ASGI: FastAPI's routing and validation would cost more than a small model does."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from starlette.types import Receive, Scope, Send

from seqarena.components.base.errors import InputError
from seqarena.serving.base.background import log_failure
from seqarena.serving.http.inline_body import inlined_body
from seqarena.serving.http.keys import holds_key, needs_key
from seqarena.serving.http.routes import RETRY_AFTER_SECONDS, STOPPING, build_routes, not_served
from seqarena.serving.models import request
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.replica import Replica
from seqarena.serving.models.request import PredictRequest

_MODELS = "/v1/models"
_CLIENT_LEFT = 499
_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"%d" % RETRY_AFTER_SECONDS)]}


class _RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gateway:
    """The ASGI application. It checks the key, and leaves the routes that do not predict to FastAPI."""

    def __init__(self, replica: Replica, digest: str | None) -> None:
        self._replica, self._digest = replica, digest
        self._routes = build_routes(replica, keyed=digest is not None, trusted=True)
        self._keyless_routes = build_routes(replica, keyed=True, trusted=False)
        self._max_body = int(replica.options.max_body_mib * 2**20)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self._digest and not holds_key(_header(scope, b"authorization"), self._digest):
            if needs_key(path):
                return await _refuse(send, 401, "Send the API key as 'Authorization: Bearer KEY'.")
            return await self._keyless_routes(scope, receive, send)
        folder, _, last = path.rpartition("/")
        name, colon, verb = last.rpartition(":")
        if scope["method"] != "POST" or folder != _MODELS or not colon or verb not in ("predict", "stream"):
            return await self._routes(scope, receive, send)
        if (endpoint := self._replica.endpoints.get(name)) is None:
            return await _refuse(send, 404, not_served(name, self._replica))
        return await self._serve(endpoint, verb, scope, receive, send)

    async def _serve(self, endpoint: Endpoint, verb: str, scope: Scope, receive: Receive, send: Send) -> None:
        recorder, name = self._replica.recorder, endpoint.name
        began, status, version = time.perf_counter(), _CLIENT_LEFT, endpoint.champion.version
        endpoint.queued += 1
        try:
            asked = await self._admit(endpoint, scope, receive)
            if verb == "stream":
                model = endpoint.champion  # a failing canary could not fall back in mid-stream
                version = model.version
                status = await _stream(send, name, version, await model.stream(asked))
            else:
                answer = await endpoint.answer(asked)
                version, status = answer.version, 200
                head = f'{{"model":{json.dumps(name)},"version":{json.dumps(version)},"predictions":'
                await _reply(send, status, b"%b%b}" % (head.encode(), answer.json))
            if status == 200:
                recorder.count("instances", name, version, by=len(asked.instances))
        except (_RefusalError, InputError) as error:
            status = error.status if isinstance(error, _RefusalError) else 422
            await _refuse(send, status, str(error))
        except Exception as error:
            status = 500
            await _refuse(send, status, _failure(name, error))
        finally:
            endpoint.queued -= 1
            recorder.count("requests", name, version, status)
            recorder.time("request_seconds", name, version, time.perf_counter() - began)

    async def _admit(self, endpoint: Endpoint, scope: Scope, receive: Receive) -> PredictRequest:
        options = self._replica.options
        if self._replica.draining:
            raise _RefusalError(503, STOPPING)
        if endpoint.queued > options.max_queue:
            raise _RefusalError(503, f"The queue of '{endpoint.name}' is full. Try again shortly.")
        if (body := inlined_body(scope)) is None:
            body = await self._receive_body(scope, receive)
        if body is None or len(body) > self._max_body:
            raise _RefusalError(413, f"The body is larger than {options.max_body_mib:g} MiB.")
        return await request.offload_if_large(len(body), request.read, body, options)

    async def _receive_body(self, scope: Scope, receive: Receive) -> bytes | None:
        """Read the body, or return None as soon as it is known to be too large."""
        if (announced := _header(scope, b"content-length")).isdigit() and int(announced) > self._max_body:
            return None
        body = bytearray()
        while len(body) <= self._max_body:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise _RefusalError(_CLIENT_LEFT, "The request ended before its body did.")
            body += message.get("body", b"")
            if not message.get("more_body"):
                return bytes(body)
        return None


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
        await event("error", error=_failure(name, error))
        return 500
    await event("end", predictions=[{"text": "".join(written)}])
    return 200


def _failure(name: str, error: Exception) -> str:
    log_failure(f"The model {name}", error)
    return f"The model failed on this request, with {type(error).__name__}."


def _header(scope: Scope, name: bytes) -> bytes:
    return next((value for key, value in scope["headers"] if key == name), b"")


async def _refuse(send: Send, status: int, message: str) -> None:
    await _reply(send, status, json.dumps({"error": message}).encode())


async def _reply(send: Send, status: int, body: bytes) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers + _HEADERS.get(status, [])})
    await send({"type": "http.response.body", "body": body})
