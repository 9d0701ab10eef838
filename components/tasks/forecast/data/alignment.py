"""Put a series that is sent to a model on the model's calendar, as the reader does for a file."""

from dataclasses import replace

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import NAME_LENGTH, brief
from seqarena.components.data.calendars.calendar import (
    TRADING_DAYS,
    format_times,
    future_times,
    other_step,
    positions,
    times_after,
)
from seqarena.components.tasks.forecast.data.public_holidays import with_holidays
from seqarena.components.tasks.forecast.data.series import Covariates, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.reading.calendars.frequency import are_exceptions, closed_rows, is_uneven
from seqarena.components.tasks.forecast.reading.calendars.jitter import without_jitter

_MAX_FILLED_STEPS = 1_000_000


def require_frequency(series: Series, spec: ForecastSpec) -> None:
    """Refuse dates that clearly are off the model's calendar: the season and the forecast's dates would be wrong."""
    frequency = spec.frequency_of(series.id)
    if series.time.dtype.kind != "M" or series.id in spec.other_frequency:
        return
    of_the_series = f" of the series {brief(series.id, NAME_LENGTH)}" if series.id else ""
    if steps := other_step(series.time, frequency, sparse=spec.fill is not None):
        raise InputError(
            f"The times{of_the_series} are {steps[0]} apart, but the model was trained on steps of {steps[1]} "
            f"(frequency {frequency}). Resample the data, or train a model on it."
        )
    if (closed := closed_rows(series.time, frequency)).any():
        closed &= np.nan_to_num(series.values) != 0  # a blank or a zero is consistent with being closed
        if not are_exceptions(series.time, closed):
            raise InputError(
                f"The times{of_the_series} include {format_times(series.time[closed])[0]}, but the model was trained "
                f"on the frequency '{frequency}'. If the opening times or the clocks have changed, train a new model."
            )


def on_calendar(series: Series, spec: ForecastSpec) -> Series:
    """The series without jitter or closed times, and with a value for each step that its times skip.

    That value is missing, or zero for a model trained with --fill zero. Without --fill, trading days, uneven times and
    times with more steps absent than present are consecutive steps.
    """
    dated, frequency = series.time.dtype.kind == "M", spec.frequency_of(series.id)
    if dated and frequency is None:
        return series
    series = Series(series.id, without_jitter(series.time), series.values, series.covariates)
    if dated and (closed := closed_rows(series.time, frequency)).any() and not np.isnan(series.values[~closed]).all():
        series = _without(series, np.flatnonzero(closed))
    time = series.time
    if len(time) < (2 if spec.fill else 3) or (dated and frequency == TRADING_DAYS and not spec.fill):
        return series
    stride = np.sort(np.diff(time))[0 if spec.fill else (len(time) - 2) // 2]
    steps = np.diff(positions(time, frequency)) if dated and frequency else np.diff(time) / stride
    absent = np.append(np.maximum(np.rint(steps) - 1, 0), 0)
    if not absent.any() or is_uneven(steps):
        return series
    if not spec.fill and (absent.sum() > len(time) or other_step(time, frequency)):
        return series
    if absent.sum() > _MAX_FILLED_STEPS:
        raise InputError(f"The times skip {absent.sum():,.0f} steps, and at most {_MAX_FILLED_STEPS:,} are filled.")
    counts = absent.astype(np.int64)
    if dated and frequency:
        skipped = times_after(time, frequency, counts, np.zeros(1, np.int64))
        skipped = skipped[~np.isnat(skipped)]
    else:
        skipped = np.concatenate([time[row] + stride * np.arange(1, counts[row] + 1) for row in np.flatnonzero(counts)])
    return _with(series, skipped, 0.0 if spec.fill == "zero" else np.nan)


def with_computed_covariates(series: Series, spec: ForecastSpec) -> Series:
    """A request's series with the holidays of its own times and of the horizon."""
    if series.covariates is None or len(spec.given_covariates) == len(spec.covariates):
        return series
    times = np.concatenate([series.time, future_times(series.time, spec.frequency_of(series.id), spec.horizon)])
    known = with_holidays(series.covariates.known, spec.covariates_of("known"), times)
    return replace(series, covariates=replace(series.covariates, known=known))


def _without(series: Series, steps: np.ndarray) -> Series:
    if (given := series.covariates) is not None:
        given = Covariates(np.delete(given.past, steps, axis=0), np.delete(given.known, steps, axis=0), given.static)
    return Series(series.id, np.delete(series.time, steps), np.delete(series.values, steps), given)


def _with(series: Series, times: np.ndarray, value: float) -> Series:
    places = np.searchsorted(series.time, times)
    if (given := series.covariates) is not None:
        past, known = (np.insert(table, places, np.nan, axis=0) for table in (given.past, given.known))
        given = Covariates(past, known, given.static)
    return Series(series.id, np.insert(series.time, places, times), np.insert(series.values, places, value), given)
