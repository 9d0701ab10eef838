"""Transformers' key-value caches, with the padding that lets rows of different lengths share one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from seqarena.components.decoding.padding import concatenate, merged_padding
from seqarena.components.decoding.writer import Cache


@dataclass
class TransformersCache(Cache):
    """Transformers' cache, which the first step makes, and the encoder's states if there is a source."""

    keys_and_values: Any = None
    started: bool = False
    memory: Tensor | None = None
    source_mask: Tensor | None = None
    padding: Tensor | None = None
    """After a merge, how many positions on the left of each row are empty."""

    def select(self, rows: Tensor) -> Self:
        if self.keys_and_values is not None:
            self.keys_and_values.reorder_cache(rows)
        if self.memory is not None and self.source_mask is not None:
            self.memory, self.source_mask = self.memory[rows], self.source_mask[rows]
        if self.padding is not None:
            unused = int(self.padding[rows].min())
            self.padding = self.padding[rows] - unused
            for layer in self._self_attention.layers:
                layer.keys, layer.values = layer.keys[:, :, unused:], layer.values[:, :, unused:]
        return self

    def mask(self, new: int) -> Tensor | None:
        """[rows, time]: which positions are real once `new` more are read. None if all are."""
        if self.padding is None:
            return None
        positions = torch.arange(self._self_attention.get_seq_length() + new, device=self.padding.device)
        return (positions >= self.padding[:, None]).long()

    @classmethod
    def merge(cls, caches: Sequence[Self]) -> Self:
        """As `Writer.merge`."""
        from transformers import EncoderDecoderCache

        own = [cache._self_attention for cache in caches]
        lengths = [part.get_seq_length() for part in own]
        merged = _merge_layers(own, max(lengths))
        padding = merged_padding([part.layers[0].keys for part in own], lengths, [cache.padding for cache in caches])
        if not (memories := [cache.memory for cache in caches if cache.memory is not None]):
            return cls(merged, started=True, padding=padding)
        mask = concatenate([cache.source_mask for cache in caches if cache.source_mask is not None], 1)
        crossed = _merge_layers([cache.keys_and_values.cross_attention_cache for cache in caches], mask.shape[1])
        return cls(EncoderDecoderCache(merged, crossed), True, concatenate(memories, 1), mask, padding)

    @property
    def _self_attention(self) -> Any:
        return getattr(self.keys_and_values, "self_attention_cache", self.keys_and_values)


def _merge_layers(caches: Sequence[Any], length: int) -> Any:
    """A `DynamicCache` of `length` positions. What a sliding window has dropped becomes zeros, which its mask hides."""
    from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

    if not {type(layer) for layer in caches[0].layers} <= {DynamicLayer, DynamicSlidingWindowLayer}:
        raise NotImplementedError("The cache holds more than keys and values.")
    return DynamicCache(
        (concatenate([one.keys for one in layers], 2, length), concatenate([one.values for one in layers], 2, length))
        for layers in zip(*(cache.layers for cache in caches), strict=True)
    )
