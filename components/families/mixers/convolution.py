"""Convolutions over time: the ordinary one, and the lightweight and dynamic ones of Wu et al. (2019)."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqarena.components.families.layers.cache import DecoderCache


def taps(x: Tensor, mask: Tensor, kernel: int, dilation: int, causal: bool) -> list[Tensor]:
    """What each of a kernel's taps reads, earliest first: `kernel` views of [batch, time, width].

    Padding reads as zero, exactly like the space beyond the end of an unpadded sequence.
    """
    before = (kernel - 1 if causal else kernel // 2) * dilation
    padded = F.pad(x.masked_fill(~mask[..., None], 0), (0, 0, before, (kernel - 1) * dilation - before))
    return [padded[:, tap * dilation : tap * dilation + x.shape[1]] for tap in range(kernel)]


class _Local(nn.Module, ABC):
    """A convolutional mixer. When decoding, it caches only the positions within its kernel's reach."""

    def __init__(self, kernel: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.kernel, self.dilation, self.causal = kernel, dilation, causal

    def prepare(self, x: Tensor) -> Tensor:
        """Transform each position before the convolution."""
        return x

    @abstractmethod
    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        """The output, from the prepared positions and their taps."""

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.prepare(x)
        return self.combine(x, taps(x, mask, self.kernel, self.dilation, self.causal))

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        x, reach = self.prepare(x), (self.kernel - 1) * self.dilation
        if self not in past.kept:
            past.kept[self] = x.new_zeros(len(x), reach, x.shape[2])
        whole = past.extend(self, x, reach)
        return self.combine(x, [whole[:, first : first + x.shape[1]] for first in range(0, reach + 1, self.dilation)])


class Convolution(_Local):
    """A full convolution, as one matrix product, which needs no kernel tuned for each new sequence length."""

    def __init__(self, width: int, out: int, kernel: int, dilation: int, *, causal: bool) -> None:
        super().__init__(kernel, dilation, causal)
        self.filters = nn.Linear(kernel * width, out)

    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        out: Tensor = self.filters(torch.cat(nearby, dim=-1))
        return out


class GatedConvolution(Convolution):
    """A convolution followed by a gated linear unit."""

    def __init__(self, width: int, kernel: int, dilation: int, *, causal: bool) -> None:
        super().__init__(width, 2 * width, kernel, dilation, causal=causal)

    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        return F.glu(super().combine(x, nearby))


class _Depthwise(_Local):
    """A weighted average of nearby positions. The channels of a head share one softmax-normalised kernel."""

    def __init__(self, width: int, heads: int, kernel: int, dilation: int, *, causal: bool) -> None:
        super().__init__(kernel, dilation, causal)
        self.heads = heads
        self.project_in = nn.Linear(width, 2 * width)
        self.project_out = nn.Linear(width, width)

    @abstractmethod
    def logits(self, x: Tensor) -> Tensor:
        """The kernels before their softmax; broadcasts to [batch, time, heads, kernel]."""

    def prepare(self, x: Tensor) -> Tensor:
        return F.glu(self.project_in(x))

    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        weights = self.logits(x).softmax(-1).split(1, dim=-1)
        nearby = [tap.unflatten(2, (self.heads, -1)) for tap in nearby]
        mixed = nearby[0] * weights[0]  # [batch, time, heads, size]
        for tap, weight in zip(nearby[1:], weights[1:], strict=True):
            mixed = mixed.addcmul(tap, weight)
        out: Tensor = self.project_out(mixed.flatten(2))
        return out


class LightweightConvolution(_Depthwise):
    """The same kernels at every position."""

    def __init__(self, width: int, heads: int, kernel: int, dilation: int, *, causal: bool) -> None:
        super().__init__(width, heads, kernel, dilation, causal=causal)
        # Unit variance makes the heads look at different taps from the start; flat kernels would all blur alike.
        self.kernels = nn.Parameter(torch.randn(heads, kernel))

    def logits(self, x: Tensor) -> Tensor:
        return self.kernels


class DynamicConvolution(_Depthwise):
    """Kernels that each position predicts from its own state."""

    def __init__(self, width: int, heads: int, kernel: int, dilation: int, *, causal: bool) -> None:
        super().__init__(width, heads, kernel, dilation, causal=causal)
        self.predict = nn.Linear(width, heads * kernel)
        nn.init.normal_(self.predict.bias)

    def logits(self, x: Tensor) -> Tensor:
        logits: Tensor = self.predict(x).unflatten(2, (self.heads, self.kernel))
        return logits
