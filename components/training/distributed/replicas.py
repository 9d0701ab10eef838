"""A worker's full copy of the network, in a single process or under DDP. `sharding` has the FSDP version."""

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from seqarena.components.training.distributed.process_group import ProcessGroup


class Replica:
    """Training steps run through `module`. `network` is the unwrapped model, and is up to date after `gather`."""

    def __init__(self, network: nn.Module, process_group: ProcessGroup, module: nn.Module) -> None:
        self.network, self.process_group, self.module = network, process_group, module

    @classmethod
    def place(cls, network: nn.Module, process_group: ProcessGroup, probe: Callable[[], Mapping[str, Tensor]]) -> Self:
        """Put `network` on the worker's device. `probe` gives a small batch that is the same on every worker."""
        network.to(device := process_group.device)
        if process_group.size == 1:
            return cls(network, process_group, network)
        unused = _may_leave_weights_unused(network, {name: tensor.to(device) for name, tensor in probe().items()})
        return cls(network, process_group, nn.parallel.DistributedDataParallel(network, find_unused_parameters=unused))

    def trained(self) -> list[tuple[Tensor, Tensor]]:
        """Each trainable parameter of the network, paired with the tensor that the optimiser updates for it."""
        return [(parameter, parameter) for parameter in self.network.parameters() if parameter.requires_grad]

    def gradient_sync(self, now: bool) -> AbstractContextManager[object]:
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
        return trained_state(self.network)  # a fit that resumes has loaded the frozen weights already

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state, strict=False)


def trained_state(network: nn.Module) -> dict[str, Tensor]:
    """The part of its `state_dict` that training can change: all but the frozen weights."""
    state = network.state_dict(keep_vars=True).items()
    return {name: value.detach() for name, value in state if value.requires_grad or not isinstance(value, nn.Parameter)}


def _may_leave_weights_unused(network: nn.Module, probe: Mapping[str, Tensor]) -> bool:
    """Whether a step may give some trained weight no gradient, which DDP must then search every step's graph for.

    A module that skips weights in some steps only says so with a true `skips_weights`, as LayerDrop does by its rate.
    """
    if any(getattr(module, name, False) for module in network.modules() for name in ("skips_weights", "layerdrop")):
        return True
    trial = copy.deepcopy(network).train()  # a forward pass may change a network's state
    with torch.random.fork_rng(devices=[d for d in {p.device for p in trial.parameters()} if d.type == "cuda"]):
        trial(probe)[0].backward()
    return any(parameter.requires_grad and parameter.grad is None for parameter in trial.parameters())
