"""A worker's copy of the network: all of it, alone or under DDP. `sharding` has the one that holds a share."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import torch
from torch import Tensor, nn

from seqarena.components.core.errors import SkippedError
from seqarena.components.training.feed import Feed
from seqarena.components.training.process_group import Team

_TRAINING_COPIES = 4  # of a trained weight: itself, its gradient and Adam's two moments


class Replica:
    """`module` is what steps run through. `network` has its weights after `gather`."""

    def __init__(self, network: nn.Module, team: Team) -> None:
        self.network, self.team = network, team
        self.module = self._place()

    def _place(self) -> nn.Module:
        self.network.to(self.team.device)
        if self.team.size == 1:
            return self.network
        return nn.parallel.DistributedDataParallel(self.network, find_unused_parameters=True)

    def trained(self) -> list[tuple[Tensor, Tensor]]:
        """Each trainable parameter of the network, with the one that the optimiser moves for it."""
        return [(parameter, parameter) for parameter in self.network.parameters() if parameter.requires_grad]

    def exchanging(self, now: bool) -> AbstractContextManager[object]:
        """The scope of one pass. Unless `now`, its gradients may wait for a later pass to be exchanged."""
        if isinstance(self.module, nn.parallel.DistributedDataParallel) and not now:
            return cast(AbstractContextManager[object], self.module.no_sync())
        return nullcontext()

    def gather(self) -> None:
        """Bring the network up to date. Every worker must call this together."""

    def evaluating(self) -> AbstractContextManager[object]:
        """The scope in which the network itself is run."""
        return nullcontext()

    def local(self, tensor: Tensor) -> Tensor:
        """What this worker holds of a gradient."""
        return tensor

    def norm(self, gradients: list[Tensor]) -> Tensor:
        """The norm of the whole gradient, from its `local` parts."""
        return nn.utils.get_total_norm(gradients, foreach=True)

    def whole(self, tensor: Tensor) -> Tensor:
        """All of an optimiser's tensor. Every worker must call this together."""
        return tensor

    def share(self, whole: Tensor, parameter: Tensor) -> Tensor:
        """The reverse of `whole`, for a tensor that goes with `parameter`."""
        return torch.empty_like(parameter).copy_(whole)

    def state_dict(self) -> dict[str, Any]:
        self.gather()
        return self.network.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state)


def replicate(network: nn.Module, team: Team, feed: Feed, *, sharded: bool) -> Replica:
    if team.device.type == "cuda":
        smallest = min(team.gather(torch.cuda.get_device_properties(team.device).total_memory))
        check_fit(network, smallest, team.size if sharded else 1)
    if not sharded:
        return Replica(network, team)
    from seqarena.components.training.sharding import Shard  # FSDP takes a second to import

    return Shard(network, team, feed.probe())


def check_fit(network: nn.Module, memory: int, shares: int) -> None:
    """Refuse a network that cannot be trained in `memory` bytes, however small its batches."""
    parameters = list(network.parameters())
    needed = sum(p.nbytes * (_TRAINING_COPIES if p.requires_grad else 1) for p in parameters)
    if needed / shares > memory:
        raise SkippedError(
            f"its {sum(p.numel() for p in parameters):,} weights, with their gradients and Adam's moments, take "
            f"{needed / 2**30:.1f} GiB, and {shares} x {memory / 2**30:.1f} GiB of GPU memory is less; "
            f"give --strategy fsdp and at least {int(needed // memory) + 1} --workers"
        )
