"""FSDP: each worker holds a shard of the weights, gradients and optimiser state.

A sharded module works only through `forward`, and models validate, decode and save through other methods too. So
the steps run on a sharded copy, and the network itself stays whole, in the host's memory.
"""

import copy
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_optimizer_state_dict,
    set_model_state_dict,
    set_optimizer_state_dict,
)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from torch.fx.node import map_aggregate
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

from seqarena.components.training.distributed.memory import has_room
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.distributed.replicas import Replica

# Not strict, because a weight that has never had a gradient has no optimiser state.
_WHOLE_ON_RANK_0 = StateDictOptions(full_state_dict=True, cpu_offload=True, strict=False)


class Shard(Replica):
    """A replica under FSDP: `module` is a sharded copy of `network`. `probe` is any batch that all workers share."""

    def __init__(self, network: nn.Module, process_group: ProcessGroup, probe: object, *, bfloat16: bool) -> None:
        module, units = copy.deepcopy(network), _units(network, probe)
        for parameter in module.parameters():
            parameter.data = torch.atleast_1d(parameter.data)  # a scalar has no dimension to divide
        recurrent = [layer for layer in module.modules() if isinstance(layer, nn.RNNBase)]
        for layer in recurrent:
            # cuDNN would move the gathered weights out of FSDP's buffers, and then never see them updated.
            vars(layer)["flatten_parameters"] = lambda: None
            warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
        policy = _mixed_precision(recurrent) if bfloat16 else MixedPrecisionPolicy()
        mesh = init_device_mesh(process_group.device.type, (process_group.size,))
        for name in (name for name, original in network.named_modules() if original in units):
            fully_shard(module.get_submodule(name), mesh=mesh, mp_policy=policy)
        fully_shard(module, mesh=mesh, mp_policy=policy)
        super().__init__(network, process_group, module)

    def trained(self) -> list[tuple[Tensor, Tensor]]:
        shards = dict(self.module.named_parameters())
        return [(whole, shards[name]) for name, whole in self.network.named_parameters() if whole.requires_grad]

    @torch.no_grad()
    def gather(self) -> None:
        for original, shard in self.trained():
            original.copy_(cast(DTensor, shard).full_tensor().view_as(original))
        for original, buffer in zip(self.network.buffers(), self.module.buffers(), strict=True):
            original.copy_(buffer)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Evaluate on the GPU if the whole network fits beside the shard: weights take a quarter of training memory."""
        device, size = self.process_group.device, sum(parameter.nbytes for parameter in self.network.parameters())
        if self.process_group.rank == 0 and has_room(device, size):
            self.network.to(device)
        try:
            yield
        finally:
            self.network.to("cpu")

    def local(self, tensor: Tensor) -> Tensor:
        return tensor.to_local() if isinstance(tensor, DTensor) else tensor

    def norm(self, gradients: list[Tensor]) -> Tensor:
        return self.process_group.all_reduce(super().norm(gradients) ** 2).sqrt()

    def optimizer_state(self, optimizer: Optimizer) -> dict[str, Any]:
        return get_optimizer_state_dict(self.module, optimizer, options=_WHOLE_ON_RANK_0)

    def load_optimizer_state(self, optimizer: Optimizer, state: dict[str, Any]) -> None:
        set_optimizer_state_dict(self.module, optimizer, state, options=_WHOLE_ON_RANK_0)

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        whole = {name: torch.atleast_1d(tensor) for name, tensor in state.items()}
        set_model_state_dict(self.module, whole, options=_WHOLE_ON_RANK_0)


def _mixed_precision(recurrent: list[nn.RNNBase]) -> MixedPrecisionPolicy:
    """Gather matrices in bfloat16. Autocast alone would keep a cast copy of every one until the backward pass.

    Norms and biases stay in float32, and so do recurrent layers, whose rounding error compounds. So do inputs, among
    which are the targets.
    """
    exact = {parameter for layer in recurrent for parameter in layer.parameters()}
    return MixedPrecisionPolicy(
        param_dtype=torch.bfloat16,
        reduce_dtype=torch.float32,
        cast_forward_inputs=False,
        param_dtype_override_fn=lambda parameter: torch.float32 if parameter.ndim < 2 or parameter in exact else None,
    )


def _units(network: nn.Module, probe: object) -> set[nn.Module]:
    """The FSDP units: stacked layers, each all-gathered only while it runs. The rest is gathered for a whole step.

    A layer whose weights are also used outside its `forward`, as when cross-attention projects the source, is split
    further. One that runs once per token cannot be a unit: workers' texts differ in length, and every worker must
    all-gather equally often.
    """
    with _Trace(network) as trace, torch.no_grad(), torch.random.fork_rng(devices=[]):
        network.train()(probe)

    def within(module: nn.Module, stacked: bool) -> Iterator[nn.Module]:
        for child in module.children():
            parameters = list(child.parameters())
            keeps_to_itself = all(child in trace.around.get(id(parameter), [child]) for parameter in parameters)
            if stacked and parameters and keeps_to_itself and trace.calls[child] == 1:
                yield child
            else:
                yield from within(child, stacked or isinstance(child, nn.ModuleList))

    return set(within(network, False))


class _Trace(TorchFunctionMode):
    """Records how often each module runs, and which modules are running whenever a parameter is used."""

    def __init__(self, network: nn.Module) -> None:
        self.calls = Counter[nn.Module]()
        self.around: dict[int, set[nn.Module]] = {}
        self._running: list[nn.Module] = []
        self._hooks = [module.register_forward_pre_hook(self._begin) for module in network.modules()]
        self._hooks += [module.register_forward_hook(self._end) for module in network.modules()]

    def __exit__(self, *failure: Any) -> None:
        for hook in self._hooks:
            hook.remove()
        TorchFunctionMode.__exit__(self, *failure)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ != "__get__":  # reading a shape or dtype works on a shard too
            map_aggregate((args, kwargs), self._note_use)
        return function(*args, **(kwargs or {}))

    def _note_use(self, value: Any) -> Any:
        if isinstance(value, nn.Parameter):
            self.around.setdefault(id(value), {*self._running}).intersection_update(self._running)
        return value

    def _begin(self, module: nn.Module, _: object) -> None:
        self.calls[module] += 1
        self._running.append(module)

    def _end(self, *_: object) -> None:
        self._running.pop()
