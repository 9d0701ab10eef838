"""Calibrate any model's forecasts on validation: the widths of its bands, and whether to clip at zero."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.core.task import Calibration
from seqarena.components.tasks.forecast.data.quantiles import apply_widths, fit_widths
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.evaluation.origins import Truth


def fit_calibration(quantiles: Floats, truth: Truth) -> Calibration:
    """`quantiles` is [cases, horizon, 9]."""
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


def _never_negative(series: Series) -> bool:
    return not (series.values < 0).any()
