"""Match a request's covariates with those of the model's spec, and encode them as numbers."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import NAME_LENGTH, brief, listed
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.series import LARGEST, Covariates, Floats
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.reading.covariates import as_word, truth_value

_CELL = str | Real | np.bool_ | None


def as_list(items: object, key: str) -> Sequence[Any]:
    """The `items` of a list, a tuple or a flat array. `key` names them in an error."""
    if isinstance(items, np.ndarray) and items.ndim == 1:
        items = format_times(items) if items.dtype.kind == "M" else items.tolist()
    if not isinstance(items, list | tuple):
        raise InputError(f"'{key}' must be a list, not {type(items).__name__}.")
    return items


def as_floats(items: Sequence[Any], key: str) -> Floats:
    """Numeric `items` as an array, with NaN for None. `key` names them in an error."""
    try:
        values = np.array(items, dtype=np.float64)
    except OverflowError:
        raise InputError(f"'{key}' holds a number beyond {LARGEST:g}.") from None
    if len(huge := np.flatnonzero(np.abs(values) > LARGEST)):
        raise InputError(f"{key}[{huge[0]}] is {values[huge[0]]:g}. Values must be finite and within {LARGEST:g}.")
    return values


def encode_covariates(
    given: Mapping[Any, Any] | None, spec: ForecastSpec, steps: int, series: str | None, *, needs_plan: bool = True
) -> Covariates | None:
    """Encode the `given` covariates of the series with the id `series`, which has `steps` values, as `spec` says.

    Unless it `needs_plan`, its known covariates may stop short of the horizon.
    """
    if not spec.covariates:
        if given:
            raise InputError(f"The model was trained without covariates, so it cannot use {listed(list(given))}.")
        return None
    names, entries = [one.name for one in spec.covariates], {}
    computed = {one.name: [None] * (steps + spec.horizon) for one in spec.covariates if one.holidays}
    for key, entry in (given or {}).items():
        if (name := lookup(str(key), names)) is None:
            raise InputError(f"Unknown covariate {brief(str(key), NAME_LENGTH)}. {suggest(str(key), names)}")
        if name in entries:
            raise InputError(f"The covariate '{name}' is given twice.")
        if name in computed:
            raise InputError(f"The covariate '{name}' is computed from the times. Leave it out.")
        entries[name] = entry
    entries |= computed
    if absent := [one for one in spec.covariates if one.name not in entries]:
        needs = "; ".join(f"'{one.name}' ({_shape(one, steps, spec.horizon)})" for one in absent)
        raise InputError(f"'covariates' lacks {needs}. Write null for a value that is missing.")
    for one in () if needs_plan else spec.covariates_of("known"):
        entries[one.name] = [*as_list(entries[one.name], f"covariates.{one.name}"), *[None] * spec.horizon]

    def table(kind: str, rows: int) -> Floats:
        columns = [_parse_covariate(entries[one.name], one, steps, spec.horizon) for one in spec.covariates_of(kind)]
        return np.array(columns, dtype=np.float64).reshape(-1, rows).T

    covariates = Covariates(table("past", steps), table("known", steps + spec.horizon), table("static", 1)[0])
    for one, ahead in zip(spec.covariates_of("known"), covariates.known[steps:].T, strict=True):
        if needs_plan and one.required and np.isnan(ahead).all() and series not in one.optional_in:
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
    items = as_list(entry, key)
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
        return InputError(f"{key}{index} is {brief(item)}, not {wanted}. Write null for a missing value.")

    kinds = set(map(type, items))
    if odd := {kind for kind in kinds if not issubclass(kind, _CELL)}:
        raise refusal(next(item for item in items if type(item) in odd), "a number, a boolean or a word")
    if covariate.categories is not None:
        if int in kinds:  # whole numbers can be chosen to share one hash, which makes a set quadratic
            items = [str(item) if type(item) is int else item for item in items]
        places = {word: place for place, word in enumerate(covariate.categories) if word}
        found = {item: places.get(as_word(item), np.nan) for item in set(items)}
        return np.array([found[item] for item in items], dtype=np.float64)
    if any(issubclass(kind, str) for kind in kinds):
        truths = {word: truth_value(word.strip()) for word in dict.fromkeys(i for i in items if isinstance(i, str))}
        if words := [word for word, value in truths.items() if value is None]:
            raise refusal(words[0], "a number")
        items = [truths.get(item, item) for item in items]
    return as_floats(items, key)
