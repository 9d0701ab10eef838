"""The quantiles of upper series, from samples of the bottom series that are summed through the hierarchy.

A sample takes each bottom series from its own distribution. A Gaussian copula ties them together: at each level, the
series under one parent have a share of their variance in common. Without that, errors would cancel out in a sum, and
its intervals would be far too narrow.
"""

from typing import TYPE_CHECKING

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.distribution.steps import KNOTS, interpolation

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_FEWEST_SAMPLES, _MOST_SAMPLES = 200, 1000
_DRAWS = 5_000_000  # for one step of all the bottom series, which bounds time and memory
_GRID = np.linspace(-3.2, 3.2, 65)  # the normal scores at which each distribution is looked up


def deviation(knots: Floats) -> Floats:
    """[cases]: the standard deviation of a typical step, from the quantiles at `KNOTS`, [cases, horizon, knots]."""
    typical = knots.mean(1)
    values, density = (typical - typical[:, :1]) @ interpolation(_GRID).T, np.exp(-np.square(_GRID) / 2)
    density /= density.sum()
    return np.asarray(np.sqrt(np.square(values - (values @ density)[:, None]) @ density))


def level_shares(matrix: "csr_matrix", levels: list[str], upper_error: Floats, bottom_error: Floats) -> Floats:
    """[upper]: the share of variance that the bottom series under each upper one have in common through it.

    There is one share for each of the `levels`. They are those that make the sums as uncertain as the upper series'
    own forecasts are, as nearly as they can.
    """
    from scipy.optimize import nnls

    _, level, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    weighted, variances = matrix.multiply(bottom_error).tocsr(), np.square(bottom_error)
    # [upper, levels]: the variance that a sum would gain if the series under each parent of a level moved as one.
    gains = np.column_stack(
        [
            (weighted @ parents.T).power(2) @ np.ones(parents.shape[0]) - matrix @ (variances * parents.getnnz(axis=0))
            for parents in (matrix[level == index] for index in range(len(sizes)))
        ]
    )
    independent, wanted = matrix @ variances, np.square(upper_error)
    scale = np.maximum(independent, wanted) * np.sqrt(sizes[level])  # so that each level counts alike
    weight = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    gains[gains < 1e-9 * independent[:, None]] = 0  # rounding, where no two series share a parent
    shares = nnls(gains * weight[:, None], (wanted - independent) * weight)[0]
    return np.asarray(shares[level] / max(shares.sum(), 1))


def summed_knots(matrix: "csr_matrix", shares: Floats, knots: Floats, floor: Floats) -> Floats:
    """[upper, horizon, knots]: the quantiles of each sum around its mean, given the bottom series' `knots`."""
    upper, bottom = matrix.shape
    pairs = int(np.clip(_DRAWS // bottom, _FEWEST_SAMPLES, _MOST_SAMPLES)) // 2
    rng = np.random.default_rng(0)  # fixed, so that a request has one answer
    scores = matrix.T @ (np.sqrt(shares)[:, None] * rng.standard_normal((upper, pairs)))
    scores += np.sqrt((1 - matrix.T @ shares).clip(0))[:, None] * rng.standard_normal((bottom, pairs))
    points = np.rint((scores - _GRID[0]) / (_GRID[1] - _GRID[0])).clip(0, len(_GRID) - 1).astype(np.int64)
    # Each sample has its mirror image, which keeps chance out of the medians.
    places = np.concatenate([points, len(_GRID) - 1 - points], axis=1) + len(_GRID) * np.arange(bottom)[:, None]

    weights, steps = interpolation(_GRID).T, []
    for own in knots.swapaxes(0, 1):
        samples = matrix @ np.maximum(own @ weights, floor[:, None]).take(places)
        samples.sort()
        steps.append(np.quantile(samples, KNOTS, axis=1).T - samples.mean(1, keepdims=True))
    return np.stack(steps, axis=1)
