"""Give a model's raw outputs their mean, and stretch their central bands as its calibration says."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.core.task import Calibration
from seqarena.components.tasks.forecast.data.demand import Demand
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import MEAN, MEDIAN

# The trapezoid rule between the deciles. Beyond the last, the mean lies 1.3 times the last gap further out, which is
# between a normal tail and an exponential one.
_MEAN_WEIGHTS = np.array([0.28, -0.03, 0.1, 0.1, 0.1, 0.1, 0.1, -0.03, 0.28])
_UNSEEN_SHARE = 0.1  # of the steps may have a sale although the 0.9 quantile is zero


def calibrated(outputs: Floats, instances: Sequence[Series], calibration: Calibration) -> Floats:
    """[cases, horizon, 10]: the nine quantiles under a Bundle's calibration, which may be empty, and then the mean."""
    quantiles = outputs[..., :MEAN]
    mean = outputs[..., MEAN] if outputs.shape[-1] > MEAN else _implied_mean(quantiles, instances)
    if calibration:
        steps = np.array(calibration.get("step_widths", [1.0]))[:, None]
        quantiles = apply_widths(quantiles, steps * calibration["band_widths"])
    forecasts = np.concatenate([quantiles, mean[..., None]], axis=-1)
    if calibration.get("non_negative"):
        for case in np.flatnonzero(forecasts.min(axis=(1, 2)) < 0).tolist():
            if never_negative(instances[case]):
                forecasts[case] = np.maximum(forecasts[case], 0)
    return forecasts


def apply_widths(quantiles: Floats, widths: Floats) -> Floats:
    """Stretch each band around the median by `widths`, [4] or [horizon, 4], keeping every band inside the next."""
    median = quantiles[..., MEDIAN, None]
    below = np.maximum.accumulate((median - quantiles[..., MEDIAN - 1 :: -1]) * widths, axis=-1)
    above = np.maximum.accumulate((quantiles[..., MEDIAN + 1 :] - median) * widths, axis=-1)
    return np.concatenate([median - below[..., ::-1], median, median + above], axis=-1)


def never_negative(series: Series) -> bool:
    return not (series.values < 0).any()


def _implied_mean(quantiles: Floats, instances: Sequence[Series]) -> Floats:
    """The mean of the distribution that has these quantiles."""
    median = quantiles[..., MEDIAN]
    mean: Floats = median + ((quantiles - median[..., None]) * _MEAN_WEIGHTS).sum(-1)
    for own, high, series in zip(mean, quantiles[..., -1], instances, strict=True):
        # The deciles of a slow item are all about zero, so only its history shows how slow it is.
        if np.fmin.reduce(series.values[-len(own) - 10 :]) == 0 and never_negative(series):
            demand = Demand.of(series.values)
            if demand.rate < 2 * _UNSEEN_SHARE * demand.size:
                hidden = high < demand.size / 2
                own[hidden] = np.maximum(own[hidden], min(demand.rate, _UNSEEN_SHARE * demand.size))
    return mean
