"""Linear layers that multiply through oneDNN, and the speed of one core at that."""

import time
from functools import cache

import torch
from torch import Tensor, nn


class OneDnnLinear(nn.Linear):
    """PyTorch's default for single precision, MKL, leaves AVX-512 unused on AMD's processors. oneDNN uses it."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and _onednn_pays()):
            return super().forward(input)
        return super().forward(input.to_mkldnn()).to_dense()


def use_onednn(model: nn.Module) -> None:
    """Make each linear layer of `model` a `OneDnnLinear` with the same parameters."""
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            twin = OneDnnLinear(layer.in_features, layer.out_features, device="meta")
            twin.weight, twin.bias = layer.weight, layer.bias
            model.set_submodule(name, twin.train(layer.training))


@cache
@torch.no_grad()
def core_flops() -> float:
    """One core's FLOP/s in such a layer. CPU time is used, so that other work on the machine does not count."""
    size, threads = 512, torch.get_num_threads()
    layer, rows = OneDnnLinear(size, size, bias=False, device="meta"), torch.ones(size, size)
    layer.weight = nn.Parameter(torch.ones(size, size))
    torch.set_num_threads(1)
    layer(rows)  # the first product pays for buffers
    products, began = 0, time.thread_time()
    while (spent := time.thread_time() - began) < 0.05:
        layer(rows)
        products += 1
    torch.set_num_threads(threads)
    return 2 * size**3 * products / spent


@cache
def _onednn_pays() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
