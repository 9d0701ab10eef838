"""Run one optimiser step, with gradient accumulation and clipping. A step never synchronises with the GPU."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from seqarena.components.base.errors import SkippedError
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import TrainConfig
from seqarena.components.training.cpu_kernels import bfloat16_pays
from seqarena.components.training.distributed.memory import empty_cache
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.distributed.replicas import Replica
from seqarena.components.training.feed import Passes, Step

Loss: TypeAlias = tuple[Tensor, Tensor | int]
"""The summed loss, and the number of terms in it."""

# Leave out cuDNN attention, an H100's default: it plans anew for each shape, and length-sorted batches have hundreds.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_SHORT = 128  # positions; up to here, a CPU's flash attention in bfloat16 takes up to three times the plain one's time


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Flush denormals to zero. Vanishing gradients on long sequences produce them, and they are slow on Intel CPUs."""
    flushed = sys.float_info.min / 2 == 0  # torch has no getter for this setting
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed)


class Stepper:
    """Runs optimiser steps. The update is the same however the examples are split among workers and passes."""

    def __init__(self, replica: Replica, config: TrainConfig, process_group: ProcessGroup) -> None:
        self.replica, self.config, self.process_group = replica, config, process_group
        self.parameters = [parameter for _, parameter in replica.trained()]
        self.optimizer = torch.optim.AdamW(_parameter_groups(replica, config.weight_decay), fused=True)
        self.module: Callable[[Batch], Loss] = _compiled(replica.module) if config.compile else replica.module
        self.bfloat16 = autocasts(replica.module, config, process_group.device)
        self.sums = torch.zeros(2, device=process_group.device)  # loss, terms

    @_flushing_denormals()
    def step(self, step: Step, learning_rate: float) -> None:
        sums = self.process_group.all_reduce(self._accumulate_within_memory(step))
        self._rescale(self.process_group.size / sums[1].clamp(min=1))  # the all-reduce averaged over workers
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate * group["lr_scale"]
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.sums += sums

    def mean_loss(self) -> float:
        """The mean training loss since the last call."""
        loss, terms = self.sums.tolist()
        self.sums.zero_()
        return float(loss / max(terms, 1))

    def state_dict(self) -> dict[str, Any]:
        return {"sums": self.sums, "optimizer": self.replica.optimizer_state(self.optimizer)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.sums.copy_(state["sums"])
        # The groups' settings stay those of this fit, which population-based training may have changed.
        groups = self.optimizer.param_groups
        settings = [{"weight_decay": group["weight_decay"], "lr_scale": group["lr_scale"]} for group in groups]
        self.replica.load_optimizer_state(self.optimizer, state["optimizer"])
        for group, own in zip(self.optimizer.param_groups, settings, strict=True):
            group.update(own)

    def _accumulate_within_memory(self, step: Step) -> Tensor:
        passes = step.passes
        while True:
            # Not in an `except` block, whose traceback would keep the failed pass's activations alive.
            with suppress(torch.OutOfMemoryError):
                return self._accumulate(passes)
            passes = step.divide(len(passes))
            self.optimizer.zero_grad()
            empty_cache()

    def _accumulate(self, passes: Passes) -> Tensor:
        """Add up the gradients of `passes`, and return their summed loss and its number of terms."""
        sums, device = torch.zeros_like(self.sums), self.process_group.device
        for number, (batch, weight) in enumerate(passes, start=1):
            with self.replica.gradient_sync(number == len(passes)), attention_kernels(batch, device, self.bfloat16):
                loss, terms = self._forward(batch)
                (loss * weight).backward()
            sums[0].add_(loss.detach(), alpha=weight)
            sums[1].add_(terms, alpha=weight)
        return sums

    def _forward(self, batch: Batch) -> Loss:
        """GPU work is only queued, so the host can collate and send the next batch meanwhile."""
        if (device := self.process_group.device).type == "cuda":  # only a copy from pinned memory is asynchronous
            batch = {name: tensor.contiguous().pin_memory() for name, tensor in batch.items()}
        batch = {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}
        if not self.bfloat16:
            return self.module(batch)
        with torch.autocast(device.type, torch.bfloat16):
            return self.module(batch)

    @torch.no_grad()
    def _rescale(self, scale: Tensor) -> None:
        """Multiply the gradients by `scale` and clip them, in a single multiplication."""
        gradients = [self.replica.local(p.grad) for p in self.parameters if p.grad is not None]
        if self.config.clip:
            norm = scale * self.replica.norm(gradients)
            scale = scale * (self.config.clip / (norm + 1e-6)).clamp(max=1)
        torch.foreach.mul_(gradients, scale)


def _parameter_groups(replica: Replica, weight_decay: float) -> list[dict[str, Any]]:
    groups: dict[tuple[bool, float], list[Tensor]] = {}
    for original, parameter in replica.trained():  # biases and norms are not decayed
        groups.setdefault((original.ndim > 1, getattr(original, "lr_scale", 1.0)), []).append(parameter)
    return [
        {"params": group, "weight_decay": weight_decay * decays, "lr_scale": scale}
        for (decays, scale), group in groups.items()
    ]


def attention_kernels(batch: Batch, device: torch.device, bfloat16: bool) -> AbstractContextManager[Any]:
    """The scope of a forward and its backward pass, in which gradient checkpointing computes attention again."""
    if not bfloat16:
        return nullcontext()
    is_short = all(tensor.shape[1] <= _SHORT for tensor in batch.values() if tensor.ndim > 1)
    return sdpa_kernel([SDPBackend.MATH] if device.type == "cpu" and is_short else _ATTENTION_KERNELS)


def autocasts(network: nn.Module, config: TrainConfig, device: torch.device) -> bool:
    """Whether a training step of `network` multiplies in bfloat16."""
    return uses_bfloat16(config, device) or (config.mixed_precision and device.type == "cpu" and bfloat16_pays(network))


def uses_bfloat16(config: TrainConfig, device: torch.device) -> bool:
    """Whether every network on `device` does. Only then may workers exchange weights in it, since CPUs differ."""
    return config.mixed_precision and has_bfloat16(device)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _compiled(module: nn.Module) -> Callable[[Batch], Loss]:
    """Run `module` under `torch.compile`. It stays as it is, for validation, checkpoints and the Bundle."""
    # Trials share a process, and after eight graphs of one `forward` PyTorch would compile no more.
    torch.compiler.reset()
    compiled = torch.compile(module)

    def run(batch: Batch) -> Loss:
        for tensor in batch.values():  # rows and time vary; `dynamic=True` would make widths and rates vary too
            torch._dynamo.maybe_mark_dynamic(tensor, list(range(min(tensor.ndim, 2))))
        try:
            # One graph under DDP too, where PyTorch would cut it at each bucket of gradients and compile every piece.
            with torch._dynamo.config.patch(optimize_ddp=False):
                loss: Loss = compiled(batch)
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = " ".join(str(error).strip().split("\n\n")[0].split())
            raise SkippedError(f"torch.compile failed ({cause}); leave 'compile' off") from error
        return loss

    return run
