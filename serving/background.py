"""Slow work beside the event loop."""

import asyncio
import ctypes
import gc
import logging
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from seqarena.components.core.errors import InputError
from seqarena.components.core.redaction import redact

T = TypeVar("T")

_FREEING_DELAY = 3.0

logger = logging.getLogger("ray.serve")  # the one that Serve sends to a replica's log


def detached(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a thread that nothing has to wait for, as it may hang: on a registry, or in a model's loading."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
    """Take `step` for ever. One that fails is logged, and is no reason to give up the rest."""
    while True:
        try:
            await step()
        except Exception as error:
            log_failure("A background step", error)
            await asyncio.sleep(5)
        await asyncio.sleep(pause)


def log_failure(what: str, error: BaseException) -> None:
    """The error's type and place. Its message is left out, since it may quote a request."""
    logger.error("%s raised %s:\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


def cause(error: BaseException) -> str:
    """One line on an error that no request had a part in."""
    line = next(iter(redact(str(error)).strip().splitlines()), "")[:500]
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"


def release_memory_soon() -> None:
    """Hand a dropped model's memory back to the system, once the requests that it had in hand have ended."""
    asyncio.get_running_loop().call_later(_FREEING_DELAY, _release_memory)


def _release_memory() -> None:
    # Serve freezes all that a replica holds at its start, which would keep the first version for ever.
    frozen = gc.get_freeze_count()
    gc.unfreeze()
    gc.collect()
    if frozen:
        gc.freeze()
    with suppress(AttributeError):  # only glibc has this, and only it keeps freed pages
        ctypes.CDLL(None).malloc_trim(0)
