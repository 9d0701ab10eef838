"""Check that the bands, the tails and the totals cover as many held-out values as they promise."""

import math

import numpy as np

from seqarena.components.core.task import Calibration, CoverageCheck
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.distribution.totals import total_quantiles
from seqarena.components.tasks.forecast.evaluation.calibration import independent_errors

_SIGNIFICANCE = 0.025  # on either side
_NEGLIGIBLE = 0.2  # of the share that may fall outside


def check_coverage(distribution: Distribution, actual: Floats, calibration: Calibration) -> list[CoverageCheck]:
    """One check for each promise that `actual`, [cases, horizon], can test."""
    low, high, lowest, highest = np.moveaxis(distribution.quantiles([0.1, 0.9, 0.05, 0.95]), -1, 0)
    checks = [
        _check("80% interval", 0.8, low, actual, high),
        _check("0.95 quantile", 0.95, -np.inf, actual, highest),
        _check("0.05 quantile", 0.95, lowest, actual, np.inf),
    ]
    if (steps := actual.shape[1]) > 1 and (whole := np.asarray(~np.isnan(actual).any(1))).any():
        low, high = total_quantiles(distribution[whole], steps, [0.05, 0.95], calibration).T[..., None]
        checks.append(_check("90% interval of the total", 0.9, low, actual[whole].sum(1, keepdims=True), high))
    return checks


def _check(name: str, promised: float, low: Floats | float, actual: Floats, high: Floats | float) -> CoverageCheck:
    """A binomial test on the independent errors. A value on an edge, as a zero often is, counts on the kinder side."""
    from scipy.special import betainc

    scored = ~np.isnan(actual)
    inside = float(((low <= actual) & (actual <= high))[scored].mean())
    strictly = float(((low < actual) & (actual < high))[scored].mean())
    observed, count = min(max(promised, strictly), inside), independent_errors(scored, 1.0)
    share, chance = (observed, promised) if observed > promised else (1 - observed, 1 - promised)
    p_value = betainc(share * count, (1 - share) * count + 1, chance)  # of at least so large a share
    matters = not math.isclose(observed, promised, abs_tol=_NEGLIGIBLE * (1 - promised))
    return CoverageCheck(name, promised, inside, holds=not (matters and p_value < _SIGNIFICANCE))
