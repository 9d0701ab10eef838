"""Picking positions out of a padded batch.

A mask does not say how many positions it picks, so indexing by one makes the host wait for a GPU. Their places, found
while the batch is still on the CPU, do the same without a wait.
"""

from torch import Tensor


def places_of(mask: Tensor) -> Tensor:
    """[batch, time] -> [picked]: where it is True, counting through its rows."""
    return mask.flatten().nonzero()[:, 0]


def pick(x: Tensor, wanted: Tensor) -> Tensor:
    """[batch, time, ...] -> [picked, ...], by a mask or by its places."""
    return x[wanted] if wanted.ndim == 2 else x.flatten(0, 1).index_select(0, wanted)
