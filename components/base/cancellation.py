"""Stop a long prediction that nobody waits for any more. Its loops call `raise_if_cancelled` between steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


class Cancelled(BaseException):
    """Like asyncio's, it is no `Exception`, so that nothing takes it for a failure of the model."""


@contextmanager
def cancel_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Within this block and thread, the next step raises `Cancelled` once `condition` holds."""
    token = _is_cancelled.set(condition)
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def raise_if_cancelled() -> None:
    if _is_cancelled.get()():
        raise Cancelled
