"""Collective operations among the workers of one fit. A single process is a group of one, so the loop has one path."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from seqarena.components.base.errors import InputError, SkippedError, WorkerError

T = TypeVar("T")

_SECONDS_BETWEEN_BROADCASTS = 0.5


class _OtherWorkerSkippedError(SkippedError):
    """What a worker that skips sends to the others, in place of the value that they wait for."""


class ProcessGroup:
    """This process's rank and device in the `torch.distributed` group that the launcher set up, if any."""

    def __init__(self, device: str) -> None:
        joined = dist.is_available() and dist.is_initialized()
        self.rank = dist.get_rank() if joined else 0
        self.size = dist.get_world_size() if joined else 1
        self.device = torch.device(device)

    def all_reduce(self, value: Tensor) -> Tensor:
        """The sum of every worker's `value`."""
        if self.size > 1:
            value = value.clone()
            dist.all_reduce(value)
        return value

    def gather(self, value: T) -> list[T]:
        """Every worker's `value`, by rank. Raises `SkippedError` if a worker gave up in `skipping_together`."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        if failure := next((other for other in values if isinstance(other, _OtherWorkerSkippedError)), None):
            raise failure
        return values

    def broadcast(self, decide: Callable[[], T]) -> T:
        """Call `decide` on rank 0 and return its result on every rank. Anything that depends on time must use this."""
        return cast(T, self.gather(decide() if self.rank == 0 else None)[0])

    @contextmanager
    def skipping_together(self) -> Iterator[None]:
        """If one worker cannot take part, for example since its download failed, the others skip the fit too.

        They learn of it in their next `gather` or `broadcast`, where they would otherwise wait for it.
        """
        try:
            yield
        except (SkippedError, InputError) as error:
            if self.size > 1 and not isinstance(error, _OtherWorkerSkippedError):
                with suppress(_OtherWorkerSkippedError):
                    self.gather(_OtherWorkerSkippedError(f"on worker {self.rank}: {error}"))
            raise
        self.gather(None)

    @contextmanager
    def exchanging_gradients(self) -> Iterator[None]:
        """Within a step the others wait for tensors, and cannot be told of a skip. Only the launcher can end them."""
        try:
            yield
        except (SkippedError, InputError) as error:
            if self.size == 1:
                raise
            raise WorkerError(str(error)) from error

    def stride(self, step_seconds: float) -> int:
        """The number of steps between time checks. Each needs a `broadcast`, which stalls multi-GPU workers."""
        if self.size == 1 or self.device.type != "cuda":
            return 1
        return 1 + int(_SECONDS_BETWEEN_BROADCASTS / max(step_seconds, 1e-3))
