"""Receive requests' bodies, within limits on the time and size of each and on the memory of all."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request

from seqarena.serving.base.options import SMALL_BODY, Options
from seqarena.serving.http.proxy import BODY
from seqarena.serving.http.routes import STOPPING

_MOST_BODIES = 16  # of the largest size: the bytes that a replica holds before it refuses all but small ones


class BodyReceiver:
    def __init__(self, options: Options) -> None:
        self._options, self._limit = options, options.max_body_mib * 2**20
        self._held_bytes = 0
        self._deadlines: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def receive(self, request: Request, deadline: float) -> AsyncIterator[bytes]:
        """The whole body, which counts as held until the block ends. `deadline` is on the event loop's clock."""
        if (announced := request.headers.get("content-length", "")).isdecimal():
            self._check_size(int(announced))
        if BODY in request.scope:  # it is as long as was announced, and `receive` gives nothing
            yield request.scope[BODY]
            return
        body = io.BytesIO()
        try:
            await self._fill(body, request, deadline)
            yield body.getvalue()
        finally:
            self._held_bytes -= body.tell()

    def stop_uploads(self) -> None:
        """Refuse the requests whose bodies are still arriving. Serve would wait for them before it stops."""
        while self._deadlines:
            if not (deadline := self._deadlines.pop()).expired():
                deadline.reschedule(0)

    async def _fill(self, body: io.BytesIO, request: Request, deadline: float) -> None:
        self._deadlines.add(timeout := asyncio.timeout_at(deadline))
        try:
            async with timeout:
                async for chunk in request.stream():
                    self._held_bytes += body.write(chunk)
                    self._check_size(body.tell())
                    if body.tell() > SMALL_BODY and self._held_bytes > _MOST_BODIES * self._limit:
                        raise HTTPException(503, "The server holds too many large requests. Try again shortly.")
        except TimeoutError:
            if timeout not in self._deadlines:
                raise HTTPException(503, STOPPING) from None
            raise HTTPException(408, f"The body did not arrive in {self._options.request_timeout_s:g} s.") from None
        finally:
            self._deadlines.discard(timeout)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise HTTPException(413, f"The body is larger than {self._options.max_body_mib:g} MiB.")
