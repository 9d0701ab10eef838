"""Padding a batch, and picking positions out of it.

Indexing by a boolean mask synchronises with the GPU, because the result's size is unknown. Flat indices ("places"),
computed while the batch is still on the CPU, select the same positions without that wait.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def pad(rows: Sequence[ArrayLike]) -> tuple[Tensor, Tensor]:
    """Stack `rows` as [batch, time, ...], with zeros on the right. Also return the [batch, time] mask of the data."""
    arrays = [np.asarray(row) for row in rows]
    sizes = np.array([len(array) for array in arrays])
    mask = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    padded = np.zeros((*mask.shape, *arrays[0].shape[1:]), dtype=arrays[0].dtype)
    padded[mask] = np.concatenate(arrays)
    return torch.from_numpy(padded), torch.from_numpy(mask)


def flat_indices(mask: Tensor) -> Tensor:
    """[batch, time] -> [picked]: the indices at which the flattened mask is True."""
    return mask.flatten().nonzero()[:, 0]


def pick(x: Tensor, wanted: Tensor) -> Tensor:
    """[batch, time, ...] -> [picked, ...]. `wanted` is a mask, or its flat indices from `flat_indices`."""
    return x[wanted] if wanted.ndim == 2 else x.flatten(0, 1).index_select(0, wanted)
