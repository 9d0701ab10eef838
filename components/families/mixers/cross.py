"""Cross-attention from a decoder to its source, and extraction of any attention module's weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from seqarena.components.families.mixers.cache import DecoderCache


class SourceAttention(nn.Module, ABC):
    """Attention from [batch, time, width] queries to the source, whose keys and values are computed only once."""

    @abstractmethod
    def cache_source(self, states: Tensor, past: DecoderCache) -> None:
        """Cache the keys and values of the encoder's [batch, source, width] states in `past`."""

    @abstractmethod
    def scores(self, x: Tensor, past: DecoderCache) -> Tensor:
        """[batch, heads, time, source], before the softmax."""

    def weights(self, x: Tensor, past: DecoderCache) -> Tensor:
        return self.scores(x, past).masked_fill(~_source_mask(past), -torch.inf).softmax(-1)

    def forward(self, x: Tensor, past: DecoderCache) -> Tensor:
        """With one head, the weighted mean of the cached source states."""
        return self.weights(x, past)[:, 0] @ past.tensors[self]


class CrossAttention(SourceAttention):
    """Multi-head scaled dot-product attention, as in the Transformer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project_query = nn.Linear(width, width)
        self.project_source = nn.Linear(width, 2 * width)
        self.project_out = nn.Linear(width, width)

    def cache_source(self, states: Tensor, past: DecoderCache) -> None:
        past.tensors[self] = self.project_source(states).unflatten(2, (2, self.heads, -1))

    def scores(self, x: Tensor, past: DecoderCache) -> Tensor:
        q, k, _ = self._parts(x, past)
        return q @ k.mT * float(q.shape[-1] ** -0.5)

    def forward(self, x: Tensor, past: DecoderCache) -> Tensor:
        mixed = F.scaled_dot_product_attention(*self._parts(x, past), _source_mask(past))
        out: Tensor = self.project_out(mixed.transpose(1, 2).flatten(2))
        return out

    def _parts(self, x: Tensor, past: DecoderCache) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each [batch, heads, time or source, size]."""
        q, (k, v) = self.project_query(x).unflatten(2, (self.heads, -1)), past.tensors[self].unbind(2)
        return q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)


class LuongAttention(SourceAttention):
    """One head with the "general" score of Luong et al. (2015): a bilinear form of query and source state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project_query = nn.Linear(width, width, bias=False)

    def cache_source(self, states: Tensor, past: DecoderCache) -> None:
        past.tensors[self] = states

    def scores(self, x: Tensor, past: DecoderCache) -> Tensor:
        scores: Tensor = self.project_query(x) @ past.tensors[self].mT * x.shape[-1] ** -0.5
        return scores[:, None]


class BahdanauAttention(SourceAttention):
    """One head with the additive score of Bahdanau et al. (2015): a perceptron over query and source state."""

    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        # The hidden layer is computed for every pair of positions, so it is kept narrow.
        hidden = max(width // 2, 1)
        self.project_query = nn.Linear(query_width, hidden)
        self.project_source = nn.Linear(width, hidden, bias=False)
        self.judge = nn.Linear(hidden, 1, bias=False)

    def cache_source(self, states: Tensor, past: DecoderCache) -> None:
        past.tensors[self], past.tensors[self.project_source] = states, self.project_source(states)

    def scores(self, x: Tensor, past: DecoderCache) -> Tensor:
        pairs = self.project_query(x)[:, :, None] + past.tensors[self.project_source][:, None]
        scores: Tensor = self.judge(pairs.tanh())  # [batch, time, source, 1]
        return scores.movedim(-1, 1)


def source_cache(decoder: nn.Module, states: Tensor, mask: Tensor) -> DecoderCache:
    """A new cache that holds the encoder's `states` for every `SourceAttention` module of `decoder`."""
    past = DecoderCache(source_mask=mask)
    for module in decoder.modules():
        if isinstance(module, SourceAttention):
            module.cache_source(states, past)
    return past


def _source_mask(past: DecoderCache) -> Tensor:
    """The source mask as [batch, 1, 1, source]."""
    return cast(Tensor, past.source_mask)[:, None, None]


@torch.no_grad()
def attention_maps(network: nn.Module, kind: type[nn.Module], run: Callable[[], object]) -> list[Tensor]:
    """The [heads, time, keys] weights of each `kind` of module in `network`, while `run` reads one sequence.

    The fused kernels never form the weights, so each module's `weights` computes them anew from the same inputs.
    """
    calls: dict[nn.Module, list[Tensor]] = {}

    def record(module: Any, inputs: tuple[Any, ...]) -> None:
        calls.setdefault(module, []).append(module.weights(*inputs)[0])

    hooks = [module.register_forward_pre_hook(record) for module in network.modules() if isinstance(module, kind)]
    try:
        run()
    finally:
        for hook in hooks:
            hook.remove()
    return [torch.cat(rows, dim=1) for rows in calls.values()]
