"""The cache that a from-scratch writer keeps between decoding steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn

from seqarena.components.decoding.padding import concatenate, merged_padding
from seqarena.components.decoding.writer import Cache


@dataclass(frozen=True)
class DecoderCache(Cache):
    """Each module keeps one tensor here, batch first: keys and values, a convolution's tail, a recurrent state."""

    tensors: dict[nn.Module, Tensor] = field(default_factory=dict)
    source_mask: Tensor | None = None
    length: int = 0
    """How many positions were read before the current step, by the longest row."""
    padding: Tensor | None = None
    """After a merge, how many fewer each row has read."""

    @property
    def position(self) -> int | Tensor:
        """The position of the current step's first token: that of all rows, or [rows, 1]."""
        return self.length if self.padding is None else self.length - self.padding[:, None]

    def select(self, rows: Tensor) -> Self:
        kept = {module: tensor.index_select(0, rows) for module, tensor in self.tensors.items()}
        cache = replace(self, tensors=kept, source_mask=None if self.source_mask is None else self.source_mask[rows])
        if self.padding is None:
            return cache
        unused = int(self.padding[rows].min())
        return replace(cache, length=self.length - unused, padding=self.padding[rows] - unused)

    @classmethod
    def merge(cls, caches: Sequence[Self]) -> Self:
        """As `Writer.merge`."""
        tensors = {module: concatenate([cache.tensors[module] for cache in caches], 1) for module in caches[0].tensors}
        masks = [cache.source_mask for cache in caches if cache.source_mask is not None]
        parts = [next(iter(cache.tensors.values())) for cache in caches]
        lengths = [cache.length for cache in caches]
        padding = merged_padding(parts, lengths, [cache.padding for cache in caches])
        return cls(tensors, concatenate(masks, 1) if masks else None, max(lengths), padding)

    def extend(self, module: nn.Module, x: Tensor, keep: int | None = None) -> Tensor:
        """Append `x` along time to `module`'s cached tensor and return it. Cache its last `keep` positions, or all."""
        whole = torch.cat([self.tensors[module], x], dim=1) if module in self.tensors else x
        self.tensors[module] = whole if keep is None else whole[:, max(whole.shape[1] - keep, 0) :]
        return whole


def mix(module: nn.Module, x: Tensor, mask: Tensor | None, past: DecoderCache | None) -> Tensor:
    """Run a mixer or a backbone on whole sequences or, without a `mask`, on new positions that continue from `past`.

    A module without a `step` method is then run on the whole sequence again, which is correct but slow.
    """
    if mask is not None or past is None:
        states: Tensor = module(x, mask)
    elif (step := getattr(module, "step", None)) is not None:
        states = step(x, past)
    elif past.padding is not None:
        raise NotImplementedError(f"{type(module).__name__} would take the padding of a merged cache for text.")
    else:
        whole = past.extend(module, x)
        states = module(whole, whole.new_ones(whole.shape[:2], dtype=torch.bool))[:, -x.shape[1] :]
    return states
