"""Background threads and periodic tasks, which keep slow work off the event loop."""

import asyncio
import ctypes
import gc
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TypeVar

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact

T = TypeVar("T")

_BACKGROUND_NICENESS = 5
_TURN_SECONDS = 30.0
_FREEING_DELAY = 3.0
_FREEING_SHARE = 0.002

logger = logging.getLogger("ray.serve")  # the one that Serve sends to a replica's log


def run_in_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a daemon thread, since it may hang on a registry or while loading a model."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_daemon_thread(work: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    """`run_in_daemon_thread` for a caller on the event loop."""
    return asyncio.wrap_future(run_in_daemon_thread(lambda: work(*arguments)))


async def in_turn(turn: asyncio.Lock, load: Callable[[], Awaitable[T]]) -> T:
    """Load one model at a time, since Transformers cannot import or build two at once. A slow one loses its turn."""
    async with turn:
        loading = asyncio.ensure_future(load())
        await asyncio.wait([loading], timeout=_TURN_SECONDS)
    return await loading


def lower_priority() -> None:
    """Let the process's other threads go before this one. Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        os.nice(_BACKGROUND_NICENESS)


async def repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
    """Run `step` for ever, `pause` seconds apart. A failure is logged, and the loop goes on."""
    while True:
        try:
            await step()
        except Exception as error:
            log_failure("A background step", error)
            await asyncio.sleep(5)
        await asyncio.sleep(pause)


def log_failure(what: str, error: BaseException) -> None:
    """Log the error's type and traceback. Its message is left out, since it may quote a request."""
    logger.error("%s raised %s:\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def cause(error: BaseException) -> str:
    """A one-line summary of an error, with secrets redacted. Not for errors that may quote a request."""
    line = next(iter(redact(str(error)).strip().splitlines()), "")[:500]
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"


def release_memory_soon() -> None:
    """Return an unloaded model's memory to the system, after a delay that lets its in-flight requests end."""
    for collection in _COLLECTIONS:
        collection.request()


class _Collection:
    """A garbage collection that gets a small share of the time, since it pauses the replica.

    Serve calls `gc.freeze` when a replica starts. That makes collections quick, but would keep a cycle in a model of
    that time for ever. One that is `full` finds those too, and takes half a second.
    """

    def __init__(self, *, full: bool) -> None:
        self._full = full
        self._last_began = self._not_before = 0.0

    def request(self) -> None:
        asyncio.get_running_loop().call_later(_FREEING_DELAY, self._run, time.monotonic())

    def _run(self, requested: float) -> None:
        if self._last_began >= requested + _FREEING_DELAY:
            return
        if (began := time.monotonic()) < self._not_before:
            asyncio.get_running_loop().call_later(self._not_before - began, self._run, requested)
            return
        if thaws := self._full and gc.get_freeze_count():
            gc.unfreeze()
        gc.collect()
        if thaws:
            gc.freeze()
        self._last_began, self._not_before = began, began + (time.monotonic() - began) / _FREEING_SHARE
        with suppress(AttributeError):  # only glibc has this, and only it keeps freed pages
            run_in_daemon_thread(partial(ctypes.CDLL(None).malloc_trim, 0))


_COLLECTIONS = _Collection(full=True), _Collection(full=False)
