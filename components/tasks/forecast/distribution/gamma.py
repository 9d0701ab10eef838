"""The quantiles of demand with a given mean and variance."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import LEVELS

TWEEDIE_POWER = 1.3
"""Between Poisson's 1 and the gamma's 2: the variance of demand grows a little faster than its mean."""

_LOG_SHAPES = np.linspace(np.log(1e-4), np.log(1e6), 600)


def gamma_quantiles(mean: Floats, variance: Floats, levels: Sequence[float] | Floats) -> Floats:
    """[..., levels]. Rounded to whole numbers they are close to a negative binomial's, and far quicker to compute."""
    varies = (mean > 0) & (variance > 0)
    with np.errstate(all="ignore"):
        log_shape = np.where(varies, 2 * np.log(mean) - np.log(variance), 0)
    ratios = np.stack([np.interp(log_shape, _LOG_SHAPES, _ratios(float(level))) for level in levels], axis=-1)
    return np.asarray(mean[..., None] * np.where(varies[..., None], ratios, 1))


@cache
def _ratios(level: float) -> Floats:
    """The quantile over the mean, for each shape."""
    from scipy.special import gammaincinv

    return np.asarray(gammaincinv(np.exp(_LOG_SHAPES), level) / np.exp(_LOG_SHAPES))


def demand_output(mean: Floats, variance: Floats) -> Floats:
    """[..., 10]: a model's output for demand with this `mean` and `variance`."""
    return np.concatenate([gamma_quantiles(mean, variance, LEVELS), mean[..., None]], axis=-1)
