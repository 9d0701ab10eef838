"""Convolutions over time: the ordinary one, and the lightweight and dynamic ones of Wu et al. (2019)."""

from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqarena.components.families.mixers.cache import DecoderCache


class _ConvolutionalMixer(nn.Module, ABC):
    """A convolutional mixer. When decoding, it caches only the positions within its kernel's reach."""

    def __init__(self, kernel: int, dilation: int, causal: bool) -> None:
        super().__init__()
        self.kernel, self.dilation, self.causal = kernel, dilation, causal
        self.reach = (kernel - 1) * dilation

    def prepare(self, x: Tensor) -> Tensor:
        """Transform each position before the convolution."""
        return x

    @abstractmethod
    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        """The output, from the prepared positions and the view of them that each tap reads, earliest first."""

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x, before = self.prepare(x), self.reach if self.causal else self.kernel // 2 * self.dilation
        # Padding reads as zero, exactly like the space beyond the end of an unpadded sequence.
        return self._convolve(x, F.pad(x.masked_fill(~mask[..., None], 0), (0, 0, before, self.reach - before)))

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        x = self.prepare(x)
        if self not in past.tensors:
            past.tensors[self] = x.new_zeros(len(x), self.reach, x.shape[2])
        return self._convolve(x, past.extend(self, x, self.reach))

    def _convolve(self, x: Tensor, padded: Tensor) -> Tensor:
        """`padded` is `x` with `reach` more positions around it."""
        taps = [padded[:, first : first + x.shape[1]] for first in range(0, self.reach + 1, self.dilation)]
        return self.combine(x, taps)


class Convolution(_ConvolutionalMixer):
    """A full convolution, as one matrix product, which needs no kernel tuned for each new sequence length.

    If `gated`, a gated linear unit follows it.
    """

    def __init__(self, width: int, kernel: int, dilation: int, *, causal: bool, gated: bool = False) -> None:
        super().__init__(kernel, dilation, causal)
        self.filters = nn.Linear(kernel * width, 2 * width if gated else width)
        self.gate = nn.GLU() if gated else nn.Identity()

    def combine(self, x: Tensor, nearby: list[Tensor]) -> Tensor:
        out: Tensor = self.gate(self.filters(torch.cat(nearby, dim=-1)))
        return out


class DepthwiseConvolution(_ConvolutionalMixer):
    """A weighted average of nearby positions. The channels of a head share one softmax-normalised kernel.

    If `dynamic`, each position predicts its kernels from its own state. Else they are the same at every position.
    """

    def __init__(self, width: int, heads: int, kernel: int, dilation: int, *, causal: bool, dynamic: bool) -> None:
        super().__init__(kernel, dilation, causal)
        self.heads, self.dynamic = heads, dynamic
        self.project_in = nn.Linear(width, 2 * width)
        self.project_out = nn.Linear(width, width)
        # Unit variance makes the heads look at different taps from the start; flat kernels would all blur alike.
        if dynamic:
            self.predict = nn.Linear(width, heads * kernel)
            nn.init.normal_(self.predict.bias)
        else:
            self.kernels = nn.Parameter(torch.randn(heads, kernel))

    def logits(self, x: Tensor) -> Tensor:
        """The kernels before their softmax; broadcasts to [batch, time, heads, kernel]."""
        return self.predict(x).unflatten(2, (self.heads, self.kernel)) if self.dynamic else self.kernels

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
