"""The distribution of a sum over the horizon, from sample paths.

A path takes each step from that step's own distribution. A Gaussian copula ties the steps together: a share of the
error accumulates as a random walk's does, a share is common to all steps, and the rest is noise.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from seqarena.components.core.task import Calibration
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.distribution.steps import Distribution, interpolation, normal_scores

PATHS = 1000
USUAL_DEPENDENCE = (0.4, 0.1)
"""The shares of a step's variance that accumulate and that are common, where validation has not shown them."""

_CASES_AT_ONCE = 1000
_STEPS_AT_ONCE = 100


@lru_cache(maxsize=2)
def path_scores(horizon: int, accumulating: float, common: float) -> Floats:
    """[paths, horizon]: the normal scores of the paths. They are fixed, so that a request has one answer."""
    rng = np.random.default_rng(0)
    walk, noise = rng.standard_normal((2, PATHS // 2, horizon))
    scores = (
        np.sqrt(accumulating / np.arange(1, horizon + 1)) * walk.cumsum(1)
        + np.sqrt(common) * rng.standard_normal((PATHS // 2, 1))
        + np.sqrt(max(1 - accumulating - common, 0)) * noise
    )
    # Mirrored paths and an even grid at each step leave less to chance.
    ranks = np.concatenate([scores, -scores]).argsort(0).argsort(0)
    return normal_scores((np.arange(PATHS) + 0.5) / PATHS)[ranks]


def total_quantiles(
    distribution: Distribution, steps: int, levels: Sequence[float] | Floats, calibration: Calibration
) -> Floats:
    """[cases, levels]: the quantiles of the sum of the first `steps`, whose mean is the sum of the steps' means."""
    horizon = distribution.mean.shape[1]
    scores = path_scores(horizon, *calibration.get("dependence", USUAL_DEPENDENCE))[:, :steps]
    # The total of one step is that step, which is calibrated already.
    width = calibration.get("total_width", 1.0) ** ((steps - 1) / max(horizon - 1, 1))
    quantiles = []
    for start in range(0, len(distribution.mean), _CASES_AT_ONCE):
        some = distribution[start : start + _CASES_AT_ONCE]
        spread = some.knots[:, :steps] - some.mean[:, :steps, None]
        totals = np.zeros((len(spread), PATHS))
        for first in range(0, steps, _STEPS_AT_ONCE):
            block = slice(first, first + _STEPS_AT_ONCE)
            totals += spread[:, block].reshape(len(spread), -1) @ interpolation(scores[:, block]).reshape(PATHS, -1).T
        offsets = np.quantile(totals - (steps > 1) * totals.mean(1, keepdims=True), levels, axis=1).T
        quantiles.append(some.mean[:, :steps].sum(1, keepdims=True) + width * offsets)
    return distribution.rounded(np.maximum(np.concatenate(quantiles), distribution.floor[:, None]))
