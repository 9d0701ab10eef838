"""Held-out cases with some covariates shuffled, or set to a low or a high value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import quoted
from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.forecast.data.series import Floats, Series, nanmean
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec

_ENDS = (0.05, 0.95)
_BLANK = -1.0


class Contrast(NamedTuple):
    """A covariate's low and high value in each case, [cases] both, and words for them."""

    low: Floats
    high: Floats
    text: str

    @property
    def varies(self) -> np.ndarray:
        return np.asarray((self.low != self.high) & ~(np.isnan(self.low) & np.isnan(self.high)))


def column(series: Series, covariate: Covariate, spec: ForecastSpec) -> Floats:
    """A covariate's values in `series`. A static one has a single value."""
    table = np.atleast_2d(getattr(series.covariates, covariate.kind))
    return table[:, spec.covariates_of(covariate.kind).index(covariate)]


def shuffled(
    cases: EvaluationSet[Series], group: Sequence[Covariate], spec: ForecastSpec, rng: np.random.Generator
) -> list[Series]:
    """The instances with the covariates of `group` taken from other times, or from another series if static.

    A column is rotated within its own series, so that it keeps its range and its runs, and an item keeps its own
    prices. The covariates of a group move together, and so do the series at one origin.
    """
    truth, instances = cases.truth, []
    turns = rng.uniform(0.1, 0.9, truth.origin.max() + 1)
    owners, place = np.unique(truth.owner, return_inverse=True)
    donors = rng.permutation(owners)[place]
    for series, actual, origin, donor in zip(cases.instances, truth.actual, truth.origin, donors, strict=True):
        # A step with no value often has no row, and so no covariate. Such gaps stay where they are.
        steps = np.flatnonzero(~np.isnan(np.concatenate([series.values, actual])))
        before = steps[steps < len(series)]
        columns = {}
        for one in group:
            if one.kind == "static":
                columns[one] = column(truth.series[donor], one, spec)
            else:
                rows, columns[one] = steps if one.kind == "known" else before, column(series, one, spec).copy()
                columns[one][rows] = np.roll(columns[one][rows], max(round(turns[origin] * len(steps)), 1))
        instances.append(_with_columns(series, columns, spec))
    return instances


def fixed(instances: Sequence[Series], values: Mapping[Covariate, Floats], spec: ForecastSpec) -> list[Series]:
    """The instances with each covariate at its case's value: throughout the horizon, or as long before it if past."""
    changed = []
    for case, series in enumerate(instances):
        columns = {one: column(series, one, spec).copy() for one in values}
        for one, own in columns.items():
            own[-spec.horizon :] = values[one][case]
        changed.append(_with_columns(series, columns, spec))
    return changed


def contrast(instances: Sequence[Series], covariate: Covariate, spec: ForecastSpec) -> Contrast:
    """Numbers go from their 5th to their 95th percentile, within each series unless they are static."""
    columns = [column(series, covariate, spec) for series in instances]
    if covariate.categories is not None:
        return _between_words(instances, columns, covariate)
    if covariate.kind == "static":
        columns = [np.concatenate(columns)] * len(columns)
    low, high = np.array([_ends(own) for own in columns]).T
    found = Contrast(low, high, "no change in these cases")
    if not found.varies.any():
        return found
    usual = (nanmean(end[None, found.varies])[0] for end in (low, high))
    text = "from {} to {}".format(*("blank" if np.isnan(value) else f"{value:.4g}" for value in usual))
    return found._replace(text=text + ", on average" * (len(np.unique(high[found.varies])) > 1))


def _ends(values: Floats) -> tuple[float, float]:
    if not len(seen := values[~np.isnan(values)]):
        return np.nan, np.nan
    low, high = np.quantile(seen, _ENDS, method="nearest")
    if low == high:  # a rare event, such as a holiday
        low, high = seen.min(), seen.max()
    is_blank_when_off = low == high and 2 * len(seen) < len(values)
    return np.nan if is_blank_when_off else low, high


def _between_words(instances: Sequence[Series], columns: list[Floats], covariate: Covariate) -> Contrast:
    """Words have no order, so the low one is that under which the values were lowest."""
    tables = []
    for series, own in zip(instances, columns, strict=True):
        level, size = nanmean(series.values[None])[0], nanmean(np.abs(series.values)[None])[0]
        values = [level] if covariate.kind == "static" else (series.values - level) / (size or 1)
        tables.append(pd.DataFrame({"word": np.nan_to_num(own[: len(values)], nan=_BLANK), "value": values}))
    rows = pd.concat(tables).dropna()
    if (blank := rows["word"] == _BLANK).mean() < 0.5:  # otherwise a blank is the usual state, and no gap
        rows = rows[~blank]
    means = rows.groupby("word")["value"].mean()
    ends = (means.idxmin(), means.idxmax())
    low, high = (np.full(len(instances), np.nan if end == _BLANK else end) for end in ends)
    words = ["blank" if end == _BLANK else quoted((covariate.categories or ())[int(end)]) for end in ends]
    return Contrast(low, high, "no change in these cases" if ends[0] == ends[1] else "from {} to {}".format(*words))


def _with_columns(series: Series, columns: Mapping[Covariate, Floats], spec: ForecastSpec) -> Series:
    assert series.covariates is not None
    tables = {one.kind: getattr(series.covariates, one.kind).copy() for one in columns}
    for one, values in columns.items():
        np.atleast_2d(tables[one.kind])[:, spec.covariates_of(one.kind).index(one)] = values
    return replace(series, covariates=replace(series.covariates, **{str(kind): own for kind, own in tables.items()}))
