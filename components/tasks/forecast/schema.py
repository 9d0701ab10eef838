"""The request and response models of the `forecast` task."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, field_validator

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import NAME_LENGTH, brief, listed, shortened
from seqarena.components.base.settings import Settings
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.requests import Request, describe, encodable
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.data.calendars.calendar import check_gaps, formatted_future, parse_times
from seqarena.components.data.tables.canonical import taken, without_future
from seqarena.components.tasks.forecast.data.alignment import on_calendar, require_frequency, with_computed_covariates
from seqarena.components.tasks.forecast.data.covariate_encoding import as_floats, as_list, encode_covariates
from seqarena.components.tasks.forecast.data.demand import has_stopped
from seqarena.components.tasks.forecast.data.new_series import without_history
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.data.stored import has_ended, named
from seqarena.components.tasks.forecast.input_warnings import warnings_raised
from seqarena.components.tasks.forecast.reading.ends import ended_series, series_ends
from seqarena.components.tasks.forecast.reading.instances import PlannedSeries, new_instances, series_instances

_Cell: TypeAlias = str | float | bool | None
_VALUES = "It is the series' history, oldest first, with null where a value is missing."
_WARM_UP_STEPS = 64  # a shorter history could fall back to a baseline, and not warm up the model itself


class ForecastRequest(Request):
    """The history of one series, or only the id of one that is stored with the model."""

    parsed = (Series,)
    usage = ""

    values: Any = Field(None, description=_VALUES)
    id: str | None = Field(None, description="Alone, it continues that series from the model's stored history.")
    time: Any = Field(None, description="One time or step number for each value; with no value, the first to forecast.")
    covariates: Mapping[Any, Any] | None = Field(None, description="Those that the model was trained on.")

    # The lists are checked whole, by NumPy: item by item, pydantic would take a Decimal or a NumPy boolean as a number.
    @field_validator("values", mode="plain", json_schema_input_type=list[float | None])
    @classmethod
    def _check_values(cls, given: object) -> Floats:
        items = as_list(given, "values")
        if odd := {kind for kind in set(map(type, items)) if kind is bool or not issubclass(kind, Real | None)}:
            index, item = next((i, item) for i, item in enumerate(items) if type(item) in odd)
            raise InputError(f"values[{index}] is {brief(item)}, not a number. Write null for a missing value.")
        return as_floats(items, "values")

    @field_validator("id", mode="plain", json_schema_input_type=str | int | None)
    @classmethod
    def _check_id(cls, given: object) -> str | None:
        if isinstance(given, bool) or not isinstance(given, str | int | np.integer | None):
            raise InputError(f"'id' must be a string or a whole number, not {type(given).__name__}.")
        return None if given is None else encodable(str(given))

    @field_validator("time", mode="plain", json_schema_input_type=list[str] | list[int] | None)
    @classmethod
    def _check_time(cls, given: object) -> Sequence[Any] | None:
        return None if given is None else as_list(given, "time")

    @field_validator("covariates", mode="before", json_schema_input_type=dict[str, _Cell | list[_Cell]] | None)
    @classmethod
    def _check_covariates(cls, given: object) -> object:
        if not isinstance(given, Mapping | None):
            raise InputError(f"'covariates' must be an object with an entry for each, not {describe(given)}.")
        return given

    @classmethod
    def required(cls) -> list[str]:
        return ["values"]

    def to_instance(self, spec: ForecastSpec) -> Series:
        if self.values is None:
            if self.id is None or self.time is not None or self.covariates is not None:
                raise InputError(f"An instance needs the key 'values'. {_VALUES} Only an 'id' alone does without.")
            return named(self.id)
        if np.isnan(self.values).all():
            times = self._times() if self.time else None
            series = without_history(self.id, len(self.values), times, self.covariates, spec)
        else:
            time = self._times()
            needs_plan = _needs_plan(self.values, spec) and not has_ended(self.id, time[-1], spec)
            covariates = encode_covariates(self.covariates, spec, len(time), self.id, needs_plan=needs_plan)
            series = Series(self.id, time, self.values, covariates)
            require_frequency(series, spec)
            series = on_calendar(series, spec)
        formatted_future(series.time, spec.frequency_of(self.id), spec.horizon)  # refuses times that would run out
        return with_computed_covariates(series, spec)

    @classmethod
    def set_aside(cls, instances: Sequence[object], spec: ForecastSpec) -> Sequence[object]:
        if spec.peers:
            return instances
        _warn_left_out([one["id"] for one in instances if isinstance(one, PlannedSeries)], "with only future rows")
        return [one for one in instances if not isinstance(one, PlannedSeries)]

    def _times(self) -> NDArray[Any]:
        items, count = self.time, len(self.values)
        if items is None:
            return np.arange(1, count + 1)
        if count and len(items) != count:
            raise InputError(f"'time' has {len(items)} entries and 'values' has {count}. Give one time for each value.")
        time = parse_times(items)
        if len(unordered := np.flatnonzero(time[1:] <= time[:-1])):
            at = int(unordered[0]) + 1
            before, after = (shortened(str(item)) for item in items[at - 1 : at + 1])
            raise InputError(f"Times must increase, but time[{at}] ({after}) is not after {before}.")
        check_gaps(time)
        return time

    @classmethod
    def locate(cls, instance: object, index: int) -> str:
        """Name a series by its id, which a user can look up in a file."""
        name = instance.get("id") if isinstance(instance, Mapping) and "values" in instance else None
        if type(name) is str or (type(name) is int and name.bit_length() <= 128):
            return f"The series {brief(str(name), NAME_LENGTH)}"
        return super().locate(instance, index)

    @classmethod
    def characters(cls, instance: object) -> int:
        """Times and categories are not text to read, so only the size of the body limits a series."""
        return 0

    @classmethod
    def filled(cls, instance: Any, parsed: Series) -> int:
        return max(len(parsed) - len(instance.get("values", ())), 0) if isinstance(instance, Mapping) else 0

    @classmethod
    def example(cls, spec: ForecastSpec) -> object:
        return _with_covariates([112, 118, 132, 129], spec)

    @classmethod
    def warm_up(cls, spec: ForecastSpec) -> object:
        return _with_covariates([round(100 + step / 2 + 9 * math.sin(step)) for step in range(_WARM_UP_STEPS)], spec)

    @classmethod
    def from_history(cls, model: TrainedModel) -> list[Any]:
        """An instance for each stored series that has not ended. Those left out are named in a warning."""
        if (hierarchy := model.bundle.task.spec.hierarchy) and (known := model.bundle.history()):
            empty = [key for key, one in known.series.items() if np.isnan(one.values).all()]
            _warn_left_out(hierarchy.ended, "that have ended, and count as zero")
            _warn_left_out(empty, "with no value to continue")
            left_out = {*hierarchy.ended, *empty}
            return [*({"id": key} for key in hierarchy.level_of if key not in left_out), *_new_series(model)]
        if (stored := model.history()) is None:
            raise InputError("The series that this model was trained on are not in the workspace; give them as DATA.")
        spec, roles = model.bundle.task.spec, model.bundle.manifest.roles
        history, future = without_future(stored)
        ends = series_ends(history)
        ended = ended_series(ends, spec.frequency, spec.horizon)
        empty = [] if spec.peers else [key for key in history["id"].unique() if key not in ends.index]
        new = new_instances(history, roles, future) if spec.peers else []
        for keys, which in ((ended, "that ended long before the rest"), (empty, "with no value to continue")):
            if keys:
                _warn_left_out(keys, which)
                history = taken(history, ~history["id"].isin(keys).to_numpy())
        if roles.known_covariates:
            steps = {} if future is None else future["id"].value_counts().to_dict()
            unplanned = [key for key in ends.index if steps.get(key, 0) < spec.horizon]
            series = series_of(taken(history, history["id"].isin(unplanned).to_numpy()))
            if short := [key for key, one in series.items() if _needs_plan(one.values, spec)]:
                raise InputError(
                    f"The model needs {listed(roles.known_covariates)} for the {spec.horizon} steps to forecast, and "
                    f"its training data does not go that far for the series {listed(short)}. Give DATA that ends each "
                    f"series with {spec.horizon} rows that have the known covariates and an empty target."
                )
        return [*series_instances(history, roles, future), *new]

    @classmethod
    def ended(cls, model: TrainedModel) -> list[str]:
        if hierarchy := model.bundle.task.spec.hierarchy:
            return list(hierarchy.ended)
        if (stored := model.history()) is None:
            return []
        spec = model.bundle.task.spec
        return ended_series(series_ends(without_future(stored)[0]), spec.frequency, spec.horizon)


class Total(Settings):
    """The sum over the steps."""

    mean: float
    quantiles: dict[str, float]


class SeriesForecast(Response):
    """The steps that follow a series."""

    main_field = "forecast"
    quotes_request = False

    id: str | None
    level: str | None = Field(None, description="With a hierarchy: the series' level, or null if it has none.")
    reconciled: bool | None = Field(None, description="With a hierarchy: whether it was made to add up with others.")
    time: list[str] | list[int]
    forecast: list[float] = Field(description="The median.")
    mean: list[float] | None = Field(None, description="The expected value. A model from before release 0.6 has none.")
    quantiles: dict[str, list[float]]
    total: Total | None = Field(None, description="If the parameter `total` asks for it.")
    warnings: list[str] | None = Field(None, description="Why to doubt this forecast, if there is a reason.")

    @classmethod
    def line(cls, prediction: Prediction) -> str:
        return super().line(*warnings_raised([prediction]))

    @classmethod
    def table(cls, predictions: Sequence[Prediction]) -> pd.DataFrame:
        """A row for each step, and a column for each quantile. A total stands in every row of its series."""
        table = pd.json_normalize(warnings_raised(predictions), sep="_")
        steps = [name for name in table if name in ("time", "forecast", "mean") or name.startswith("quantiles_")]
        return table.explode(steps, ignore_index=True).infer_objects()


def _new_series(model: TrainedModel) -> list[dict[str, Any]]:
    """The instances of the stored series that have only planned rows."""
    if model.bundle.task.spec.peers is None or (stored := model.history()) is None:
        return []
    history, future = without_future(stored)
    return new_instances(history, model.bundle.manifest.roles, future)


def _warn_left_out(keys: Sequence[str], which: str) -> None:
    if keys:
        warnings.warn(f"Left out {len(keys):,} series {which}: {listed(keys)}.", stacklevel=4)


def _needs_plan(values: Floats, spec: ForecastSpec) -> bool:
    """Whether a series needs its known covariates for the horizon. Nobody plans prices for a discontinued item."""
    return bool(spec.covariates) and not (spec.has_distribution and has_stopped(values, spec.season, spec.horizon))


def _with_covariates(values: list[int], spec: ForecastSpec) -> dict[str, Any]:
    counts = {"past": len(values), "known": len(values) + spec.horizon}
    covariates = {}
    for one in spec.given_covariates:
        usual = one.categories[0] if one.categories else round(one.centre)
        covariates[one.name] = usual if one.kind == "static" else [usual] * counts[one.kind]
    return {"values": values, "covariates": covariates} if covariates else {"values": values}
