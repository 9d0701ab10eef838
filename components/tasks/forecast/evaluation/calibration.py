"""Calibrate any model's forecasts on validation: the widths of its bands, and whether to clip at zero."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.core.task import Calibration
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import BANDS, MEDIAN
from seqarena.components.tasks.forecast.evaluation.origins import Truth

_PRIOR_CASES = 5  # the number of cases at which a correction gets half of its full weight
_MAX_CORRECTION = 10.0


def fit_calibration(quantiles: Floats, truth: Truth) -> Calibration:
    """Fit the bands' widths to `quantiles`, [cases, horizon, 9], and decide whether to clip forecasts at zero."""
    return {
        "band_widths": fit_widths(quantiles, truth.actual),
        "non_negative": all(map(_never_negative, truth.series)),
    }


def refit_calibration(calibration: Calibration, before: Floats, after: Floats) -> Calibration:
    """The calibration for a refit, which leaves its bands as wide as the validated model's were.

    `before` and `after` are the two models' quantiles for the same histories. A refit has itself seen the errors for
    which validation widened the bands, so the same factors would count them twice.
    """
    old, new = (quantiles[..., -1] - quantiles[..., 0] for quantiles in (before, after))
    if not calibration or not (open_bands := (old > 0) & (new > 0)).any():
        return calibration
    ratio = float(np.median(old[open_bands] / new[open_bands]))
    return {**calibration, "band_widths": [ratio * width for width in calibration["band_widths"]]}


def calibrated(quantiles: Floats, instances: Sequence[Series], calibration: Calibration) -> Floats:
    """The instances' quantiles under a Bundle's calibration, which may be empty."""
    if calibration:
        quantiles = apply_widths(quantiles, calibration["band_widths"])
    if calibration.get("non_negative"):
        for case in np.flatnonzero(quantiles[..., 0].min(axis=1) < 0).tolist():
            if _never_negative(instances[case]):
                quantiles[case] = np.maximum(quantiles[case], 0)
    return quantiles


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


def _never_negative(series: Series) -> bool:
    return not (series.values < 0).any()
