"""The request for a series that has no value yet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.frequencies import to_offset

from seqarena.components.base.errors import InputError
from seqarena.components.data.calendars.calendar import mean_step, parse_times
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.alignment import with_computed_covariates
from seqarena.components.tasks.forecast.data.covariate_encoding import as_list, encode_covariates
from seqarena.components.tasks.forecast.data.series import Covariates, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec


def without_history(
    name: str | None, steps: int, times: NDArray[Any] | None, given: Mapping[Any, Any] | None, spec: ForecastSpec
) -> Series:
    """A series of one stand-in value, from which a new series' forecast starts. It needs only static covariates.

    Args:
        name: Its id.
        steps: How many values the request has, all of them missing.
        times: The times of those or, if there are none, of the steps to forecast.
        given: The request's covariates.
        spec: The model's spec.
    """
    if spec.peers is None:
        problem = "Every one of 'values' is missing" if steps else "'values' is empty"
        raise InputError(
            f"{problem}, so there is nothing to continue. Give the series' history, oldest first. Only a model that "
            "was trained with --static-covariates, by seqarena 0.6 or later, forecasts a series that has none."
        )
    if times is None:
        times = parse_times([spec.peers.last_time])
    else:
        times = times[-1:] if steps else _step_before(times[:1], spec.frequency_of(name))
    entries = dict(given or {})
    for one in spec.given_covariates:
        if one.kind != "static":
            key = next((key for key in entries if lookup(str(key), [one.name])), one.name)
            planned = as_list(entries.get(key, []), f"covariates.{one.name}")[steps:]
            entries[key] = [None, *planned] if one.kind == "known" else [None]
    covariates = encode_covariates(entries, spec, 1, name, needs_plan=False)
    return Series(name, times, np.array([spec.peers.series[0].level]), covariates, has_history=False)


def from_planned_rows(planned: Series, spec: ForecastSpec) -> Series:
    """As `without_history`, for a stored series whose rows all lie in the future."""
    assert planned.covariates is not None
    assert spec.peers is not None
    given = planned.covariates
    known = np.pad(given.known, [(1, spec.horizon), (0, 0)], constant_values=np.nan)
    covariates = Covariates(np.full_like(given.past[:1], np.nan), known[: 1 + spec.horizon], given.static)
    time = _step_before(planned.time[:1], spec.frequency)
    series = Series(planned.id, time, np.array([spec.peers.series[0].level]), covariates, has_history=False)
    return with_computed_covariates(series, spec)


def _step_before(time: NDArray[Any], frequency: str | None) -> NDArray[Any]:
    if time.dtype.kind != "M":
        return np.asarray(time - 1)
    alias, first = (frequency or "D").partition(";")[0], pd.Timestamp(time[0])
    step, months = to_offset(alias), mean_step(alias) / mean_step("MS")
    if not step.is_on_offset(first):  # as for months that are dated on their 15th
        step = pd.DateOffset(months=round(months)) if months >= 1 else pd.Timedelta(mean_step(alias))
    try:
        return np.array([(first - step).to_datetime64()], dtype="datetime64[ns]")
    except (OverflowError, ValueError):
        raise InputError("The first of 'time' is too early for a step to lie before it.") from None
