"""The workers of one fit. A lone process is a team of one, so the loop has a single path."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor, nn

T = TypeVar("T")


class Team:
    """This process's place in the process group that the launcher set up, if any."""

    def __init__(self, device: str) -> None:
        joined = dist.is_available() and dist.is_initialized()
        self.rank = dist.get_rank() if joined else 0
        self.size = dist.get_world_size() if joined else 1
        self.device = torch.device(device)

    def wrap(self, network: nn.Module) -> nn.Module:
        """The network with its gradients averaged over the team."""
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)

    def total(self, value: Tensor) -> Tensor:
        """The sum of every worker's `value`."""
        if self.size > 1:
            value = value.clone()
            dist.all_reduce(value)
        return value

    def agree(self, decide: Callable[[], T]) -> T:
        """The first worker's answer, on all of them. Anything read from a clock must pass through here."""
        if self.size == 1:
            return decide()
        box = [decide() if self.rank == 0 else None]
        dist.broadcast_object_list(box, src=0)
        return cast(T, box[0])
