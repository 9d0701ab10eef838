"""Left padding, by which caches of different lengths become the rows of one."""

from collections.abc import Sequence

import torch
from torch import Tensor


def concatenate(parts: Sequence[Tensor], dim: int, size: int | None = None) -> Tensor:
    """The rows of all `parts`, with zeros before those that are shorter along `dim` than `size`, or the longest."""
    shape = list(parts[0].shape)
    shape[0], shape[dim] = sum(map(len, parts)), size or max(part.shape[dim] for part in parts)
    whole = parts[0].new_zeros(shape)
    for part, rows in zip(parts, whole.split([len(part) for part in parts]), strict=True):
        rows.narrow(dim, shape[dim] - part.shape[dim], part.shape[dim]).copy_(part)
    return whole


def merged_padding(parts: Sequence[Tensor], lengths: Sequence[int], paddings: Sequence[Tensor | None]) -> Tensor:
    """Each row's padding after a merge of caches with these `lengths` and `paddings`. `parts` has a tensor of each."""
    return torch.cat(
        [
            torch.full((len(part),), max(lengths) - length, device=part.device) + (0 if padding is None else padding)
            for part, length, padding in zip(parts, lengths, paddings, strict=True)
        ]
    )
