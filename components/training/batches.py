"""Group examples into batches, for training and for inference."""

from collections.abc import Mapping
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Indices: TypeAlias = NDArray[np.int64]
Batch: TypeAlias = Mapping[str, Tensor]

_POOL = 50  # batches sorted together: enough to cut padding, few enough that their members keep changing


class Batches(Protocol):
    """A training set as the loop sees it. If it has a true `carries_state`, a step is never divided into passes."""

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        """The examples of each step of one epoch. Every epoch has the same number of steps."""

    def collate(self, indices: Indices) -> Batch:
        """Those examples as CPU tensors."""


def shuffled_by_length(lengths: Indices, batch_size: int, rng: np.random.Generator) -> list[Indices]:
    """Every example once, in random batches whose members have similar lengths."""
    order = rng.permutation(len(lengths))
    batches: list[Indices] = []
    for start in range(0, len(order), batch_size * _POOL):
        pool = order[start : start + batch_size * _POOL]
        pool = pool[np.argsort(lengths[pool], kind="stable")]
        batches.extend(pool[i : i + batch_size] for i in range(0, len(pool), batch_size))
    return [batches[i] for i in rng.permutation(len(batches))]


def shuffled_by_tokens(lengths: Indices, max_tokens: int, batch_size: int, rng: np.random.Generator) -> list[Indices]:
    """Every example once, in random batches of at most `max_tokens` padded positions on either side.

    `lengths` is [examples, 2], for source and output. An example that is longer than `max_tokens` has its own batch.
    """
    sizes = lengths.max(axis=1)
    order = np.lexsort((rng.random(len(sizes)), lengths[:, 0] - lengths[:, 1], -sizes))
    batches = _cut(order, sizes, max_tokens, batch_size)
    return [batches[i] for i in rng.permutation(len(batches))]


def sorted_by_length(lengths: Indices, max_tokens: int) -> list[Indices]:
    """Every example once, longest first, in batches of at most `max_tokens` padded positions. For inference."""
    return _cut(np.argsort(-lengths, kind="stable"), lengths, max_tokens, len(lengths))


def _cut(order: Indices, lengths: Indices, max_tokens: int, batch_size: int) -> list[Indices]:
    """Cut `order`, which runs from the longest example to the shortest, into batches."""
    batches, start = [], 0
    while start < len(order):
        size = min(max(max_tokens // max(int(lengths[order[start]]), 1), 1), batch_size)
        batches.append(order[start : start + size])
        start += size
    return batches
