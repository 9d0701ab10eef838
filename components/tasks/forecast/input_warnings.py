"""Warn, in a prediction itself, of covariates that its model cannot be trusted with, such as prices in cents."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from seqarena.components.base.phrases import quoted
from seqarena.components.core.responses import Prediction
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec

_WIDTHS = 2  # of the training range, beyond either end. A steady trend stays within this for years.
_FACTOR = 20  # a change of unit is usually by 60 or more
_DEVIATIONS = 4
_RECENT = 28


def with_warnings(predictions: list[Prediction], instances: Sequence[Series], spec: ForecastSpec) -> list[Prediction]:
    """Add `warnings` to the predictions of the `instances` that deserve some."""
    return [
        prediction | {"warnings": found} if (found := list(_warnings(series, spec))) else prediction
        for prediction, series in zip(predictions, instances, strict=True)
    ]


def warnings_raised(predictions: Sequence[Prediction]) -> list[Prediction]:
    """The predictions without their `warnings`, for a format that has no place for them. The first is raised."""
    if doubted := [prediction for prediction in predictions if "warnings" in prediction]:
        series = "a series" if doubted[0]["id"] is None else f"the series {quoted(doubted[0]['id'])}"
        others = f" {len(doubted) - 1:,} more series have warnings, which JSON output holds." * (len(doubted) > 1)
        warnings.warn(f"In {series}: {' '.join(doubted[0]['warnings'])}{others}", stacklevel=2)
    return [{key: value for key, value in prediction.items() if key != "warnings"} for prediction in predictions]


def _warnings(series: Series, spec: ForecastSpec) -> Iterator[str]:
    if (given := series.covariates) is None:
        return
    if series.time.dtype.kind != "M" and len(spec.given_covariates) < len(spec.covariates):
        yield "The model reads public holidays from the dates, and there are none. Give them as 'time'."
    start = max(len(series) - max(_RECENT, spec.horizon), 0)
    tables = {"known": given.known[start : len(series) + spec.horizon], "past": given.past[start:]}
    for kind, table in (tables | {"static": given.static[None]}).items():
        for covariate, values in zip(spec.covariates_of(kind), table.T, strict=True):
            if covariate.categories is None and covariate.holidays is None:
                ahead = values[len(series) - start :] if kind == "known" else values[:0]
                if found := _outside(covariate, values) or _jump(values[: len(values) - len(ahead)], ahead):
                    yield f"The covariate {quoted(covariate.name)} {found}. Check its unit."


def _outside(covariate: Covariate, values: Floats) -> str | None:
    if covariate.bounds:
        low, high = covariate.bounds
        usual = f"its training range of {low:.6g} to {high:.6g}"
    else:
        low, high = (covariate.centre + side * _DEVIATIONS * covariate.scale for side in (-1, 1))
        high = max(high, float(0 <= covariate.centre <= 1))  # a rare switch is many deviations from its mean
        usual = f"its training values, whose mean was {covariate.centre:.6g}"
    margin = _WIDTHS * ((high - low) or abs(high) or 1)
    # No margin can show units where there were cents. Zero is no matter of units.
    far = (values < low - margin) | (values > high + margin) | ((values > 0) & (_FACTOR * values < low))
    return f"is {values[far][-1]:.6g}, far outside {usual}" if far.any() else None


def _jump(before: Floats, ahead: Floats) -> str | None:
    """Where series differ widely, one's price in cents is another's in units. Its own recent values still show it."""
    before, ahead = before[~np.isnan(before)], ahead[~np.isnan(ahead)]
    if len(before) < _RECENT // 4 or not len(ahead) or before.min() <= 0 or before.max() > 3 * before.min():
        return None
    planned, recent = np.median(ahead), np.median(before)
    if planned > _FACTOR * recent or 0 < _FACTOR * planned < recent:
        return f"is about {planned:.6g} in the steps to forecast, and was about {recent:.6g} just before"
    return None
