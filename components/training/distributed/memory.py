"""A worker's GPU memory: its share of the card, and whether a network fits in it."""

import gc

import torch
from torch import nn

from seqarena.components.base.errors import SkippedError

_TRAINING_COPIES = 4  # per trained weight: the weight, its gradient and Adam's two moments


def claim_share(device: torch.device, share: float) -> float:
    """Hold this process to `share` of a GPU, so that it cannot starve the card's other trials. Return its bytes."""
    empty_cache()
    share = min(share, 1.0)  # set for a whole card too, to lift the limit of an earlier fit in this process
    torch.cuda.set_per_process_memory_fraction(share, device.index)
    return float(share * torch.cuda.get_device_properties(device).total_memory)


def empty_cache() -> None:
    """Give the GPU back what earlier fits left behind. Hooks tie networks into cycles, which need collecting."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def has_room(device: torch.device | str, weight_bytes: int) -> bool:
    """Whether `device` is a GPU that can take these weights now, and as much again to predict with them."""
    if (device := torch.device(device)).type != "cuda":
        return False
    empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    allowed = torch.cuda.get_per_process_memory_fraction(device.index) * total - torch.cuda.memory_reserved(device)
    return bool(2 * weight_bytes < min(free, allowed))


def check_memory(network: nn.Module, memory: float, shares: int) -> None:
    """Refuse a network that cannot be trained in `memory` bytes, however small its batches."""
    parameters = list(network.parameters())
    needed = sum(p.nbytes * (_TRAINING_COPIES if p.requires_grad else 1) for p in parameters)
    if needed / shares > memory:
        raise SkippedError(
            f"its {sum(p.numel() for p in parameters):,} weights, with their gradients and Adam's moments, take "
            f"{needed / 2**30:.1f} GiB, and {shares} x {memory / 2**30:.1f} GiB of GPU memory is less; "
            f"give --strategy fsdp and at least {int(needed // memory) + 1} --workers"
        )
