"""Picking positions out of a padded batch.

Indexing by a boolean mask synchronises with the GPU, because the result's size is unknown. Flat indices ("places"),
computed while the batch is still on the CPU, select the same positions without that wait.
"""

from torch import Tensor


def flat_indices(mask: Tensor) -> Tensor:
    """[batch, time] -> [picked]: the indices at which the flattened mask is True."""
    return mask.flatten().nonzero()[:, 0]


def pick(x: Tensor, wanted: Tensor) -> Tensor:
    """[batch, time, ...] -> [picked, ...]. `wanted` is a mask, or its flat indices from `flat_indices`."""
    return x[wanted] if wanted.ndim == 2 else x.flatten(0, 1).index_select(0, wanted)
