"""The quicker ways to multiply large matrices on a CPU: oneDNN in single precision, and bfloat16 for training."""

import time
from functools import cache

import torch
from torch import Tensor, nn

_LARGE_LAYER = 100_000  # weights; in a smaller layer, converting the input costs what oneDNN saves
_MANY_ROWS = 4
_LARGE_NETWORK = 4_000_000  # weights of matrices; a smaller network spends most of a step on other work


class OneDnnLinear(nn.Linear):
    """PyTorch's default for single precision, MKL, leaves AVX-512 unused on AMD's processors. oneDNN uses it."""

    def forward(self, input: Tensor) -> Tensor:
        is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        is_single = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if is_recorded or not (input.is_cpu and is_single and input.numel() >= _MANY_ROWS * self.in_features):
            return super().forward(input)
        return super().forward(input.to_mkldnn()).to_dense()


def use_onednn(model: nn.Module) -> None:
    """Make each large linear layer of `model` a `OneDnnLinear`, if this processor has AVX-512."""
    if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512":
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.numel() >= _LARGE_LAYER:
                layer.__class__ = OneDnnLinear


def has_native_bfloat16() -> bool:
    """Whether this processor multiplies in bfloat16 itself. Emulating it is slower than single precision."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx512_bf16"))


def bfloat16_pays(network: nn.Module) -> bool:
    """Whether `network` trains more quickly on this processor under autocast. A recurrent one does not."""
    layers = [layer for layer in network.modules() if not isinstance(layer, nn.Embedding)]
    weights = sum(one.numel() for layer in layers for one in layer.parameters(recurse=False) if one.ndim == 2)
    is_recurrent = any(isinstance(layer, nn.RNNBase | nn.RNNCellBase) for layer in layers)
    return weights >= _LARGE_NETWORK and not is_recurrent and has_native_bfloat16()


@cache
@torch.no_grad()
def core_flops() -> float:
    """One core's FLOP/s in a large layer. CPU time is used, so that other work on the machine does not count."""
    size, threads = 512, torch.get_num_threads()
    layer, rows = nn.Linear(size, size, bias=False, device="meta"), torch.ones(size, size)
    layer.weight = nn.Parameter(torch.ones(size, size))
    use_onednn(layer)
    torch.set_num_threads(1)
    layer(rows)  # the first product pays for buffers
    products, began = 0, time.thread_time()
    while (spent := time.thread_time() - began) < 0.05:
        layer(rows)
        products += 1
    torch.set_num_threads(threads)
    return 2 * size**3 * products / spent
