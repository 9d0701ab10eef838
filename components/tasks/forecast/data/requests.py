"""Parse one instance of a request, and validate it against the model's spec."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import listed
from seqarena.components.data.calendars.calendar import format_times, parse_times
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.alignment import on_calendar, require_frequency
from seqarena.components.tasks.forecast.data.series import LARGEST, Covariates, Floats, Series
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.reading.covariates import as_word, truth_value

_KEYS = ("values", "id", "time", "covariates")
_CELL = str | Real | np.bool_ | None


def parse_series(instance: object, spec: ForecastSpec) -> Series:
    if isinstance(instance, Series):
        return instance
    if not isinstance(instance, Mapping):
        raise InputError('A forecast needs an object such as {"values": [112, 118, 132]}.')
    for key in instance:
        if key not in _KEYS:
            raise InputError(f"Unknown key '{key}'. {suggest(str(key), _KEYS)}")
    if "values" not in instance:
        raise InputError("The key 'values' is required: the series' history, oldest first.")
    values = _parse_values(_as_list(instance["values"], "values"))

    name = instance.get("id")
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer | None):
        raise InputError(f"'id' must be a string or a whole number, not {type(name).__name__}.")
    time = instance.get("time")
    steps = np.arange(1, len(values) + 1) if time is None else _parse_time(_as_list(time, "time"), len(values))
    name = None if name is None else str(name)
    series = Series(name, steps, values, _parse_covariates(instance.get("covariates"), spec, len(values), name))
    require_frequency(series, spec)
    return on_calendar(series, spec)


def example(spec: ForecastSpec) -> dict[str, Any]:
    """A small instance that the model accepts."""
    values = [112, 118, 132, 129]
    counts = {"past": len(values), "known": len(values) + spec.horizon}
    covariates = {}
    for one in spec.covariates:
        usual = one.categories[0] if one.categories else round(one.centre)
        covariates[one.name] = usual if one.kind == "static" else [usual] * counts[one.kind]
    return {"values": values, "covariates": covariates} if covariates else {"values": values}


def _as_list(items: object, key: str) -> Sequence[Any]:
    if isinstance(items, np.ndarray) and items.ndim == 1:
        items = format_times(items) if items.dtype.kind == "M" else items.tolist()
    if not isinstance(items, list | tuple):
        raise InputError(f"'{key}' must be a list, not {type(items).__name__}.")
    return items


def _parse_values(items: Sequence[Any]) -> Floats:
    if not items:
        raise InputError("'values' is empty. Give the series' history, oldest first.")
    odd = {kind for kind in set(map(type, items)) if kind is bool or not issubclass(kind, Real | None)}
    if odd:
        index, item = next((i, item) for i, item in enumerate(items) if type(item) in odd)
        raise InputError(f"values[{index}] is {item!r:.40}, not a number. Write null for a missing value.")
    values = _floats(items, "values")
    if np.isnan(values).all():
        raise InputError("Every one of 'values' is missing, so there is nothing to continue.")
    return values


def _floats(items: Sequence[Any], key: str) -> Floats:
    try:
        values = np.array(items, dtype=np.float64)
    except OverflowError:
        raise InputError(f"'{key}' holds a number beyond {LARGEST:g}.") from None
    if len(huge := np.flatnonzero(np.abs(values) > LARGEST)):
        raise InputError(f"{key}[{huge[0]}] is {values[huge[0]]:g}. Values must be finite and within {LARGEST:g}.")
    return values


def _parse_time(items: Sequence[Any], count: int) -> NDArray[Any]:
    if len(items) != count:
        raise InputError(f"'time' has {len(items)} entries and 'values' has {count}. Give one time for each value.")
    time = parse_times(items)
    if len(unordered := np.flatnonzero(time[1:] <= time[:-1])):
        at = int(unordered[0]) + 1
        raise InputError(f"Times must increase, but time[{at}] ({items[at]}) is not after {items[at - 1]}.")
    return time


def _parse_covariates(given: object, spec: ForecastSpec, steps: int, series: str | None) -> Covariates | None:
    if not isinstance(given, Mapping | None):
        raise InputError(f"'covariates' must be an object with an entry for each, not {type(given).__name__}.")
    if not spec.covariates:
        if given:
            raise InputError(f"The model was trained without covariates, so it cannot use {listed(list(given))}.")
        return None
    names, entries = [one.name for one in spec.covariates], {}
    for key, entry in (given or {}).items():
        if (name := lookup(str(key), names)) is None:
            raise InputError(f"Unknown covariate '{key}'. {suggest(str(key), names)}")
        if name in entries:
            raise InputError(f"The covariate '{name}' is given twice.")
        entries[name] = entry
    if absent := [one for one in spec.covariates if one.name not in entries]:
        needs = "; ".join(f"'{one.name}' ({_shape(one, steps, spec.horizon)})" for one in absent)
        raise InputError(f"'covariates' lacks {needs}. Write null for a value that is missing.")

    def table(kind: str, rows: int) -> Floats:
        columns = [_parse_covariate(entries[one.name], one, steps, spec.horizon) for one in spec.covariates_of(kind)]
        return np.array(columns, dtype=np.float64).reshape(-1, rows).T

    covariates = Covariates(table("past", steps), table("known", steps + spec.horizon), table("static", 1)[0])
    for one, ahead in zip(spec.covariates_of("known"), covariates.known[steps:].T, strict=True):
        if one.required and np.isnan(ahead).all() and series not in one.optional_in:
            # A word that training never saw is encoded as missing too, but it was given.
            is_categorical = one.categories and any(map(as_word, entries[one.name][steps : steps + spec.horizon]))
            if not is_categorical:
                raise InputError(
                    f"The known covariate '{one.name}' is blank for all {spec.horizon} steps to forecast, but it was "
                    "filled in during training. Give its planned values, or train with it in --past-covariates."
                )
    return covariates


def _shape(covariate: Covariate, steps: int, horizon: int) -> str:
    return {
        "known": f"a list of {steps + horizon}: one for each of the {steps} values and the {horizon} steps to forecast",
        "past": f"a list of {steps}: one for each value",
        "static": "one value",
    }[covariate.kind]


def _parse_covariate(entry: object, covariate: Covariate, steps: int, horizon: int) -> Floats:
    key, shape = f"covariates.{covariate.name}", _shape(covariate, steps, horizon)
    if covariate.kind == "static":
        if not isinstance(entry, _CELL):
            raise InputError(f"The static covariate '{covariate.name}' takes one value, not a {type(entry).__name__}.")
        return _encoded([entry], covariate, key)
    items = _as_list(entry, key)
    problem = f"The {covariate.kind} covariate '{covariate.name}' has {len(items)} entries, and needs {shape}."
    if covariate.kind == "past" and len(items) != steps:
        raise InputError(f"{problem} Its future is never read." if len(items) > steps else problem)
    if covariate.kind == "known" and len(items) < steps + horizon:
        raise InputError(
            f"{problem} In a table, end each series with {horizon} rows that have it and an empty target, and leave "
            "out any series that has ended."
        )
    return _encoded(items[: steps + horizon], covariate, key)


def _encoded(items: Sequence[Any], covariate: Covariate, key: str) -> Floats:
    def refusal(item: object, wanted: str) -> InputError:
        index = "" if covariate.kind == "static" else f"[{next(i for i, one in enumerate(items) if one is item)}]"
        return InputError(f"{key}{index} is {item!r:.40}, not {wanted}. Write null for a missing value.")

    kinds = set(map(type, items))
    if odd := {kind for kind in kinds if not issubclass(kind, _CELL)}:
        raise refusal(next(item for item in items if type(item) in odd), "a number, a boolean or a word")
    if covariate.categories is not None:
        places = {word: place for place, word in enumerate(covariate.categories) if word}
        found = {item: places.get(as_word(item), np.nan) for item in set(items)}
        return np.array([found[item] for item in items], dtype=np.float64)
    if any(issubclass(kind, str) for kind in kinds):
        truths = {item: truth_value(item.strip()) for item in dict.fromkeys(items) if isinstance(item, str)}
        if words := [word for word, value in truths.items() if value is None]:
            raise refusal(words[0], "a number")
        items = [truths.get(item, item) for item in items]
    return _floats(items, key)
