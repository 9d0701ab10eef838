"""A training pass, from a batch on the CPU to its loss on the device."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from seqarena.components.base.errors import SkippedError
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import TrainConfig

Loss: TypeAlias = tuple[Tensor, Tensor | int]
"""The summed loss, and the number of terms in it."""

# Leave out cuDNN attention, an H100's default: it plans anew for each shape, and length-sorted batches have hundreds.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Forward:
    """Runs the forward pass. GPU work is only queued, so the host can collate and send the next batch meanwhile."""

    def __init__(self, module: nn.Module, config: TrainConfig, device: torch.device) -> None:
        self.device = device
        self.bfloat16 = uses_bfloat16(config, device)
        self.run: Callable[[Batch], Loss] = _Compiled(module) if config.compile else module

    def __call__(self, batch: Batch) -> Loss:
        if self.device.type == "cuda":  # only a copy from pinned memory is asynchronous
            batch = {name: tensor.contiguous().pin_memory() for name, tensor in batch.items()}
        batch = {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}
        if not self.bfloat16:
            return self.run(batch)
        with torch.autocast(self.device.type, torch.bfloat16), sdpa_kernel(_ATTENTION_KERNELS):
            return self.run(batch)


def uses_bfloat16(config: TrainConfig, device: torch.device) -> bool:
    return config.mixed_precision and has_bfloat16(device)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class _Compiled:
    """A module under `torch.compile`. The module itself stays as it is, for validation, checkpoints and the Bundle."""

    def __init__(self, module: nn.Module) -> None:
        # Trials share a process, and after eight graphs of one `forward` PyTorch would compile no more.
        torch.compiler.reset()
        self.run = torch.compile(module)

    def __call__(self, batch: Batch) -> Loss:
        for tensor in batch.values():  # rows and time vary; `dynamic=True` would make widths and rates vary too
            torch._dynamo.maybe_mark_dynamic(tensor, list(range(min(tensor.ndim, 2))))
        try:
            # One graph under DDP too, where PyTorch would cut it at each bucket of gradients and compile every piece.
            with torch._dynamo.config.patch(optimize_ddp=False):
                loss: Loss = self.run(batch)
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = " ".join(str(error).strip().split("\n\n")[0].split())
            raise SkippedError(f"torch.compile failed ({cause}); leave 'compile' off") from error
        return loss
