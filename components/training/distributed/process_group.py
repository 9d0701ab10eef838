"""Collective operations among the workers of one fit. A single process is a group of one, so the loop has one path."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")

_SECONDS_BETWEEN_BROADCASTS = 0.5


class ProcessGroup:
    """This process's rank and device in the `torch.distributed` group that the launcher set up, if any."""

    def __init__(self, device: str) -> None:
        joined = dist.is_available() and dist.is_initialized()
        self.rank = dist.get_rank() if joined else 0
        self.size = dist.get_world_size() if joined else 1
        self.device = torch.device(device)

    def total(self, value: Tensor) -> Tensor:
        """The sum of every worker's `value`."""
        if self.size > 1:
            value = value.clone()
            dist.all_reduce(value)
        return value

    def gather(self, value: T) -> list[T]:
        """Every worker's `value`, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def broadcast(self, decide: Callable[[], T]) -> T:
        """Call `decide` on rank 0 and return its result on every rank. Anything that depends on time must use this."""
        if self.size == 1:
            return decide()
        box = [decide() if self.rank == 0 else None]
        dist.broadcast_object_list(box, src=0)
        return cast(T, box[0])

    def stride(self, step_seconds: float) -> int:
        """The number of steps between time checks. Each needs a `broadcast`, which stalls multi-GPU workers."""
        if self.size == 1 or self.device.type != "cuda":
            return 1
        return 1 + int(_SECONDS_BETWEEN_BROADCASTS / max(step_seconds, 1e-3))
