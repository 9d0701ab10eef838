"""The linear effect of the known covariates, estimated within each window.

Series differ in how much a promotion or a price moves them, which one global network is slow to find out.
"""

from collections.abc import Callable, Sequence

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, nanmean
from seqarena.components.tasks.forecast.data.spec import Covariate

_MAX_CATEGORIES = 12  # a window cannot tell more effects apart; the network's embedding learns those across windows
_RIDGE = 0.01  # of each column's own sum of squares
_CHANCE = 2.0  # an effect counts only beyond this multiple of what noise alone would explain


def regressors(known: Floats, columns: Sequence[Covariate]) -> Floats:
    """[batch, steps, columns] with one indicator for each category."""
    parts = [known[..., :0]]
    for values, column in zip(np.split(known, len(columns), axis=-1), columns, strict=True):
        if column.categories is None:
            parts.append(values)
        elif len(column.categories) <= _MAX_CATEGORIES:
            parts.append(np.where(np.isnan(values), np.nan, values == np.arange(len(column.categories))))
    return np.concatenate(parts, axis=-1)


def effects(level: Floats, causes: Floats, transform: Callable[[Floats], Floats]) -> Floats:
    """What `causes`, [batch, reach + horizon, columns], add at each step to `level`, [batch, reach].

    The fit is of transformed values on transformed causes, so a trend or season that they share is no evidence.
    """
    reach = level.shape[1]
    x = np.ascontiguousarray(causes.transpose(2, 0, 1))  # [columns, batch, steps]
    x = np.nan_to_num(x - nanmean(x[..., :reach], 0)[..., None])
    # A line fitted to a narrow range says little about values far outside it.
    low, high = x[..., :reach].min(-1, keepdims=True), x[..., :reach].max(-1, keepdims=True)
    x = x.clip(2 * low - high, 2 * high - low)

    rows = ~np.isnan(y := transform(level))
    design = np.where(rows, transform(x[..., :reach]), np.nan)
    y = np.where(rows, y - nanmean(y)[:, None], 0)[..., None]  # [batch, rows, 1]
    design = np.where(rows, design - nanmean(design)[..., None], 0).transpose(1, 0, 2)  # [batch, columns, rows]

    gram, moments = design @ design.swapaxes(1, 2), design @ y
    squares = gram.diagonal(axis1=1, axis2=2)
    varying = squares > 1e-12
    ridge = np.where(varying, _RIDGE * squares, 1.0)[..., None] * np.eye(len(x))
    slopes = np.linalg.solve(gram + ridge, moments)  # [batch, columns, 1]

    explained, count = (slopes * moments).sum((1, 2)), varying.sum(1)
    freedom = rows.sum(1) - count - 1
    by_chance = _CHANCE * count * (np.square(y).sum((1, 2)) - explained) / np.maximum(freedom, 1)
    real = (explained > np.maximum(by_chance, 0)) & (freedom > count)
    trust = 1 - np.divide(by_chance, explained, out=np.ones_like(explained), where=real)
    return np.asarray(trust[:, None] * (x.transpose(1, 2, 0) @ slopes)[..., 0])
