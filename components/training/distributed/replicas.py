"""A worker's full copy of the network, in a single process or under DDP. `sharding` has the FSDP version."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from seqarena.components.base.errors import SkippedError
from seqarena.components.training.distributed.process_group import ProcessGroup

_TRAINING_COPIES = 4  # per trained weight: the weight, its gradient and Adam's two moments


class Replica:
    """Training steps run through `module`. `network` is the unwrapped model, and is up to date after `gather`."""

    def __init__(self, network: nn.Module, process_group: ProcessGroup) -> None:
        self.network, self.process_group = network, process_group
        self.module = self._place()

    def _place(self) -> nn.Module:
        self.network.to(self.process_group.device)
        if self.process_group.size == 1:
            return self.network
        return nn.parallel.DistributedDataParallel(self.network, find_unused_parameters=True)

    def trained(self) -> list[tuple[Tensor, Tensor]]:
        """Each trainable parameter of the network, paired with the tensor that the optimiser updates for it."""
        return [(parameter, parameter) for parameter in self.network.parameters() if parameter.requires_grad]

    def exchanging(self, now: bool) -> AbstractContextManager[object]:
        """The context of one forward and backward pass. Unless `now`, DDP puts off the gradient all-reduce."""
        if isinstance(self.module, nn.parallel.DistributedDataParallel) and not now:
            return cast(AbstractContextManager[object], self.module.no_sync())
        return nullcontext()

    def gather(self) -> None:
        """Bring the network up to date. Every worker must call this together."""

    def evaluating(self) -> AbstractContextManager[object]:
        """The context in which to run `network` itself, for validation."""
        return nullcontext()

    def local(self, tensor: Tensor) -> Tensor:
        """This worker's local part of a gradient."""
        return tensor

    def norm(self, gradients: list[Tensor]) -> Tensor:
        """The norm of the whole gradient, from its `local` parts."""
        return nn.utils.get_total_norm(gradients, foreach=True)

    def optimizer_state(self, optimizer: Optimizer) -> dict[str, Any]:
        """The whole state of the optimiser, on rank 0 at least. Every worker must call this together."""
        return optimizer.state_dict()

    def load_optimizer_state(self, optimizer: Optimizer, state: dict[str, Any]) -> None:
        optimizer.load_state_dict(state)

    def state_dict(self) -> dict[str, Any]:
        self.gather()
        return self.network.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state)


def replicate(
    network: nn.Module, process_group: ProcessGroup, probe: Callable[[], object], *, sharded: bool
) -> Replica:
    if process_group.device.type == "cuda":
        smallest = min(process_group.gather(torch.cuda.get_device_properties(process_group.device).total_memory))
        check_fit(network, smallest, process_group.size if sharded else 1)
    if not sharded:
        return Replica(network, process_group)
    from seqarena.components.training.distributed.sharding import Shard  # FSDP takes a second to import

    return Shard(network, process_group, probe())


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
