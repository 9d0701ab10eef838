"""Rolling origins: the cases in a held-out part. They lie one horizon apart, or closer in a short validation part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.alignment import on_calendar, require_frequency
from seqarena.components.tasks.forecast.data.demand import has_stopped
from seqarena.components.tasks.forecast.data.series import Covariates, Flags, Floats, Ints, Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.data.splitting import held_out_steps
from seqarena.components.tasks.forecast.reading.ends import ended_series, ends_of

_THIN_CASES = 1000
_THIN_SERIES = 500
_AMPLE_ORIGINS, _AMPLE_STEPS = 48, 1200  # of one series; older origins say less about the present, and cost as much
_FEW_ORIGINS, _FEW_CASES = 8, 600  # below both, the origins of validation overlap


@dataclass(frozen=True)
class Truth:
    """The ground truth of an evaluation set. Cases are ordered by series, then by origin."""

    series: list[Series]
    first_held_out: Ints
    """[series]: the step where the held-out part begins."""
    scale: Floats
    """[series]: MASE's denominator; 0 for a constant series."""
    squared_scale: Floats
    """[series]: the same of squared errors, for RMSSE."""
    weight: Floats
    """[series]"""
    owner: Ints
    """[cases]: the index of the case's series."""
    start: Ints
    """[cases]: the first step that is forecast."""
    origin: Ints
    """[cases]: a number, rising with time, that is shared by cases which cover the same period."""
    actual: Floats
    """[cases, horizon]: NaN where missing, or past the end of a last, partial window."""
    season: int
    frequency: str | None = None

    @cached_property
    def is_live(self) -> Flags:
        """[series]: False for one that ended long before the rest, or whose demand has stopped."""
        horizon = self.actual.shape[1]
        times = {str(one.id): (one.time, ~np.isnan(one.values)) for one in self.series}
        ended = set(ended_series(ends_of(times, self.series[0].time.dtype), self.frequency, horizon))
        return np.array([not (one.id in ended or has_stopped(one.values, self.season, horizon)) for one in self.series])

    @cached_property
    def overlap(self) -> float:
        """How many cases score each held-out value, on average."""
        cases, steps = np.nonzero(~np.isnan(self.actual))
        places = self.start[cases] + steps
        return len(cases) / max(len(np.unique(self.owner[cases] * (places.max(initial=0) + 1) + places)), 1)


def rolling_cases(
    spec: ForecastSpec, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False, horizon: int = 0
) -> EvaluationSet[Series]:
    """Every forecast that can be scored on `held_out`. Each instance is a view of its series up to the origin.

    Only known covariates go further: by the spec's horizon, with NaN beyond the end of `held_out`. A shorter `horizon`
    scores only so many steps. A series with no `past` is scored on its last part. `thin` is for validation, whose
    cases every trial must forecast: it bounds their number, and lets them overlap where they would be few.
    """
    horizon = horizon or spec.horizon
    earlier = {} if past is None else series_of(past, spec.covariates)
    found = []
    for key, later in series_of(held_out, spec.covariates).items():
        if key in earlier:
            series, first = _after(spec, earlier[key], later, horizon)
        else:
            require_frequency(later, spec)
            series, first = later, _last_part(later, horizon)
        if starts := _usable(series, np.arange(first, len(series), horizon), horizon):
            found.append((series, first, starts))
    if not found and len(held_out):
        raise InputError("There is nothing to score: no series has both a held-out value and a value before it.")
    if thin and found:
        if len(found) > _THIN_SERIES:
            chosen = np.random.default_rng(0).choice(len(found), _THIN_SERIES, replace=False)
            found = [found[index] for index in np.sort(chosen)]
        most = min(_THIN_CASES // len(found), max(_AMPLE_ORIGINS, _AMPLE_STEPS // horizon))
        wanted = min(_FEW_ORIGINS, _FEW_CASES // len(found))
        found = [
            (series, first, starts[-most:] if len(starts) >= wanted else _overlapping(series, starts, horizon, wanted))
            for series, first, starts in found
        ]

    owner = np.array([index for index, (_, _, starts) in enumerate(found) for _ in starts], dtype=np.int64)
    start = np.array([step for _, _, starts in found for step in starts], dtype=np.int64)
    every = [series for series, _, _ in found]
    actual = np.full((len(start), horizon), np.nan)
    for row, index, step in zip(actual, owner, start, strict=True):
        answer = every[index].values[step : step + horizon]
        row[: len(answer)] = answer
    truth = Truth(
        series=every,
        first_held_out=np.array([first for _, first, _ in found], dtype=np.int64),
        scale=np.array([naive_error(series.values[:first], spec.season) for series, first, _ in found]),
        squared_scale=np.array([naive_error(series.values[:first], spec.season, 2) for series, first, _ in found]),
        weight=np.array([spec.weight_of(series.id) for series in every]),
        owner=owner,
        start=start,
        origin=_periods(every, owner, start, horizon),
        actual=actual,
        season=spec.season,
        frequency=spec.frequency,
    )
    return EvaluationSet([_cut(series, step, spec.horizon) for series, _, starts in found for step in starts], truth)


def naive_error(values: Floats, season: int, power: int = 1) -> float:
    """The in-sample mean error of seasonal naive, or of naive where that is undefined or zero; 0 for a constant."""
    observed = values[~np.isnan(values)]
    for changes in (values[season:] - values[:-season], np.diff(observed)):
        changes = np.abs(changes[~np.isnan(changes)])
        if len(changes) and changes.mean() > 1e-12 * np.abs(observed).max():
            return float((changes**power).mean())
    return 0.0


def _cut(series: Series, origin: int, horizon: int) -> Series:
    if (given := series.covariates) is not None:
        known = given.known[: origin + horizon]
        if short := origin + horizon - len(known):
            known = np.concatenate([known, np.full((short, known.shape[1]), np.nan)])
        given = Covariates(given.past[:origin], known, given.static)
    return Series(series.id, series.time[:origin], series.values[:origin], given)


def _after(spec: ForecastSpec, past: Series, later: Series, horizon: int) -> tuple[Series, int]:
    """The two as one series, with `later` winning where they overlap, and the first step to score."""
    if past.time.dtype.kind != later.time.dtype.kind:
        raise InputError(f"The series {later.id} has dates in one table and step numbers in the other. Use one kind.")
    kept = int(np.searchsorted(past.time, later.time[0]))

    def both(before: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([before[:kept], after])

    covariates = None
    if (old := past.covariates) and (new := later.covariates):
        static = np.where(np.isnan(new.static), old.static, new.static)
        covariates = Covariates(both(old.past, new.past), both(old.known, new.known), static)
    series = Series(later.id, both(past.time, later.time), both(past.values, later.values), covariates)
    if later.time[0] > future_times(past.time, spec.frequency_of(past.id), 1)[0]:
        # Neither table covers the time between them, so it is missing even where a time with no row is zero.
        series = on_calendar(series, spec.model_copy(update={"fill": spec.fill and "missing"}))
    first = series.steps_until(past.time[-1])
    return series, first if 0 < first < len(series) else max(_last_part(series, horizon), kept)


def _last_part(series: Series, horizon: int) -> int:
    return max(len(series) - held_out_steps(len(series), horizon), (len(series) + 1) // 2)


def _overlapping(series: Series, starts: list[int], horizon: int, wanted: int) -> list[int]:
    """Up to `wanted` evenly spaced origins from the first of `starts`, each with at least half a horizon to score."""
    last = max(len(series) - (horizon + 1) // 2, starts[-1])
    closer = _usable(series, np.unique(np.linspace(starts[0], last, wanted).round().astype(np.int64)), horizon)
    return max(starts, closer, key=len)


def _usable(series: Series, starts: Ints, horizon: int) -> list[int]:
    """The origins that have a value before them and one within the horizon."""
    seen = np.concatenate([[0], np.cumsum(~np.isnan(series.values))])
    usable = (seen[starts] > 0) & (seen[np.minimum(starts + horizon, len(series))] > seen[starts])
    return list(starts[usable].tolist())


def _periods(series: list[Series], owner: Ints, start: Ints, horizon: int) -> Ints:
    if series and series[0].time.dtype.kind == "M":
        earliest = start[np.searchsorted(owner, np.arange(len(series)))]
        calendar = np.unique(np.concatenate([s.time[step:] for s, step in zip(series, earliest, strict=True)]))
        times = np.array([series[index].time[step] for index, step in zip(owner, start, strict=True)])
        remaining = len(calendar) - np.searchsorted(calendar, times)
    else:
        # Step numbers start afresh in each series, so their ends are the best guess at a common moment.
        remaining = np.array([len(s) for s in series], dtype=np.int64)[owner] - start
    return np.asarray(np.unique(-remaining // horizon, return_inverse=True)[1], dtype=np.int64)
