"""Group examples into batches, pad them, and pick positions out of them, for training and for inference."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

Indices: TypeAlias = NDArray[np.int64]
Batch: TypeAlias = Mapping[str, Tensor]

_POOL = 50  # batches sorted together: enough to cut padding, few enough that their members keep changing
_LEAST_FILLED = 0.75  # of a row of an inference batch
_SMALLEST_BATCH = 0.1  # of its most tokens; below that, the overhead of a pass costs more than padding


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
    """Every example once, longest first, in batches of at most `max_tokens` padded positions. For inference.

    Where lengths fall steeply, as they do in a small set, a batch ends early rather than be filled with padding.
    """
    order, batches, start = np.argsort(-lengths, kind="stable"), [], 0
    while start < len(order):
        longest = max(int(lengths[order[start]]), 1)
        batch = order[start : start + max(max_tokens // longest, 1)]
        alike = np.count_nonzero(lengths[batch] >= _LEAST_FILLED * longest)
        batches.append(batch[: max(int(alike), int(_SMALLEST_BATCH * max_tokens) // longest, 1)])
        start += len(batches[-1])
    return batches


def _cut(order: Indices, lengths: Indices, max_tokens: int, batch_size: int) -> list[Indices]:
    """Cut `order`, which runs from the longest example to the shortest, into batches."""
    batches, start = [], 0
    while start < len(order):
        size = min(max(max_tokens // max(int(lengths[order[start]]), 1), 1), batch_size)
        batches.append(order[start : start + size])
        start += size
    return batches


def pad(rows: Sequence[ArrayLike]) -> tuple[Tensor, Tensor]:
    """Stack `rows` as [batch, time, ...], with zeros on the right. Also return the [batch, time] mask of the data."""
    arrays = [np.asarray(row) for row in rows]
    sizes = np.array([len(array) for array in arrays])
    mask = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    padded = np.zeros((*mask.shape, *arrays[0].shape[1:]), dtype=arrays[0].dtype)
    padded[mask] = np.concatenate(arrays)
    return torch.from_numpy(padded), torch.from_numpy(mask)


def flat_indices(mask: Tensor) -> Tensor:
    """[batch, time] -> [picked]: the indices at which the flattened mask is True.

    Indexing by a boolean mask synchronises with the GPU, because the result's size is unknown. Flat indices, computed
    while the batch is still on the CPU, select the same positions without that wait.
    """
    return mask.flatten().nonzero()[:, 0]


def pick(x: Tensor, wanted: Tensor) -> Tensor:
    """[batch, time, ...] -> [picked, ...]. `wanted` is a mask, or its flat indices from `flat_indices`."""
    return x[wanted] if wanted.ndim == 2 else x.flatten(0, 1).index_select(0, wanted)
