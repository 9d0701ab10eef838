"""The form of every forecast, [horizon, 9] quantiles in the user's units, and the calibration of its bands."""

from statistics import NormalDist

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats

LEVELS = np.arange(1, 10) / 10
MEDIAN = 4
BANDS = (20, 40, 60, 80)
"""The coverage, in percent, between each pair of quantiles, from the median outwards."""
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

_PRIOR_CASES = 5  # the number of cases at which a correction gets half of its full weight
_MAX_CORRECTION = 10.0


def pinball(quantiles: Floats, actual: Floats) -> Floats:
    """[..., 9], [...] -> the mean pinball loss over the levels, [...]."""
    error = actual[..., None] - quantiles
    return np.asarray(np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(-1))


def fit_widths(quantiles: Floats, actual: Floats) -> list[float]:
    """For each band, the factor on its width that would have given its nominal coverage, shrunk towards 1.

    The arguments are [cases, horizon, 9] and [cases, horizon].
    """
    error = actual - quantiles[..., MEDIAN]
    widths = []
    for reach, band in enumerate(BANDS, start=1):
        edge = np.where(error > 0, quantiles[..., MEDIAN + reach], quantiles[..., MEDIAN - reach])
        room = np.abs(edge - quantiles[..., MEDIAN])
        usable = (room > 0) & ~np.isnan(error)  # no factor can widen a band of no width
        # Errors within one case are correlated, so its n steps count as sqrt(n) independent cases.
        evidence = np.sqrt(usable.sum(1)).sum()
        needed = np.quantile(np.abs(error[usable]) / room[usable], band / 100) if evidence else 1.0
        needed = np.clip(needed, 1 / _MAX_CORRECTION, _MAX_CORRECTION)
        widths.append(float(needed ** (evidence / (evidence + _PRIOR_CASES))))
    return widths


def apply_widths(quantiles: Floats, widths: list[float]) -> Floats:
    """Stretch each band around the median, keeping every band inside the next."""
    median = quantiles[..., MEDIAN, None]
    below = np.maximum.accumulate((median - quantiles[..., MEDIAN - 1 :: -1]) * widths, axis=-1)
    above = np.maximum.accumulate((quantiles[..., MEDIAN + 1 :] - median) * widths, axis=-1)
    return np.concatenate([median - below[..., ::-1], median, median + above], axis=-1)
