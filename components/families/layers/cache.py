"""The cache that a from-scratch writer keeps between decoding steps."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from seqarena.components.decoding.writer import Cache


@dataclass(frozen=True)
class DecoderCache(Cache):
    """Each module keeps one tensor here, batch first: keys and values, a convolution's tail, a recurrent state."""

    kept: dict[nn.Module, Tensor] = field(default_factory=dict)
    source_mask: Tensor | None = None
    length: int = 0
    """How many positions were read before the current step."""

    def select(self, rows: Tensor) -> Self:
        kept = {module: tensor.index_select(0, rows) for module, tensor in self.kept.items()}
        return replace(self, kept=kept, source_mask=None if self.source_mask is None else self.source_mask[rows])

    def extend(self, module: nn.Module, x: Tensor, keep: int | None = None) -> Tensor:
        """Append `x` along time to `module`'s cached tensor and return it. Cache its last `keep` positions, or all."""
        whole = torch.cat([self.kept[module], x], dim=1) if module in self.kept else x
        self.kept[module] = whole if keep is None else whole[:, max(whole.shape[1] - keep, 0) :]
        return whole


def step(module: nn.Module, x: Tensor, past: DecoderCache) -> Tensor:
    """Run a causal mixer or backbone on the new positions `x`, which have no padding.

    A module without a `step` method is run on the whole sequence again, which is correct but slow.
    """
    if (own := getattr(module, "step", None)) is not None:
        states: Tensor = own(x, past)
    else:
        whole = past.extend(module, x)
        states = module(whole, whole.new_ones(whole.shape[:2], dtype=torch.bool))[:, -x.shape[1] :]
    return states
