"""What the model that ships says about the future, as the report needs it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.task import Prediction
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.tasks.forecast.data.demand import has_stopped
from seqarena.components.tasks.forecast.data.hierarchy import BOTTOM
from seqarena.components.tasks.forecast.data.id_columns import id_columns, split_id
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.explanation.effects import Predict, effect, name_of
from seqarena.components.tasks.forecast.explanation.groups import moving_together

LOW, HIGH, ENOUGH = "0.1", "0.9", "0.95"

_EFFECT_SERIES, _FEWEST_EFFECT_SERIES = 16, 4
_PAST_HORIZONS, _FEWEST_PAST, _MOST_PAST = 3, 48, 200


class SeriesOutlook(NamedTuple):
    """One series' prediction, with its total, and the values that it continues."""

    prediction: Prediction
    past: Floats
    past_times: Sequence[str | int]


@dataclass(frozen=True)
class Outlook:
    """The forecasts of the stored series, the largest first. If there are none, the `notes` say why."""

    horizon: int
    forecasts: list[SeriesOutlook] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_summed: bool = False
    """Whether the values are quantities, such as sales, whose sums mean something. Prices are not."""
    parts: pd.DataFrame | None = None
    """By id, the columns by which to sum series that have no hierarchy. None if they are not summed."""
    effects: list[tuple[str, float | None, str]] = field(default_factory=list)
    """Each covariate's name, the relative change that it makes, and words for its low and its high value."""


def outlook_size(spec: ForecastSpec) -> int:
    """The most forecasts that an outlook takes."""
    return len(spec.series) + 2 * min(len(spec.series), _EFFECT_SERIES) * len(_timed(spec))


def make_outlook(model: TrainedModel, predict: Predict, affordable: int) -> Outlook:
    """Forecast what `seqarena predict` would without data, or the largest series that are `affordable`."""
    try:
        return _outlook(model, predict, affordable)
    except InputError as error:  # such as known covariates that are not planned; the model is of use all the same
        return Outlook(model.bundle.task.spec.horizon, notes=[str(error)])


def _outlook(model: TrainedModel, predict: Predict, affordable: int) -> Outlook:
    bundle, spec = model.bundle, model.bundle.task.spec
    with warnings.catch_warnings(record=True) as left_out:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "Left out")
        instances = bundle.task.Request.from_history(model)
        series = bundle.parse(instances, {"quantiles": [LOW, HIGH, ENOUGH], "total": True})
    notes, is_whole = [str(warning.message) for warning in left_out], len(series) <= affordable
    if not is_whole:
        slow = f"Forecasting all {len(series):,} series would take too long for a report; seqarena predict does it."
        if spec.hierarchy or not affordable:
            return Outlook(spec.horizon, notes=[slow])
        notes.append(f"{slow} These are the largest {affordable:,}.")
        series = sorted(series, key=lambda one: -np.nansum(np.abs(one.values[-spec.horizon :])))[:affordable]

    predictions = bundle.task.predict(bundle.model, series, bundle.manifest.calibration)
    steps = min(max(_PAST_HORIZONS * max(spec.horizon, spec.season), _FEWEST_PAST), max(_MOST_PAST, spec.horizon))
    forecasts = [
        SeriesOutlook(prediction, one.values[-steps:], format_times(one.time[-steps:]))
        for one, prediction in zip(series, predictions, strict=True)
    ]
    forecasts.sort(key=lambda one: -np.abs(one.prediction["mean"]).sum())
    is_summed = _is_summed(forecasts, spec, bundle.manifest.roles.aggregate)
    outlook = Outlook(spec.horizon, forecasts, notes, is_summed, None, _effects(predict, series, spec, affordable))
    if not is_summed or spec.hierarchy or not is_whole or len(forecasts) < 2:
        return outlook
    columns = id_columns(bundle.manifest.roles)
    ids = dict.fromkeys([*spec.series, *(one["id"] for one in predictions)])
    parts = pd.DataFrame([split_id(key, columns, spec.id_parts) for key in ids], list(ids))
    return replace(outlook, parts=parts if len(columns) > 1 else parts[[]])


def _timed(spec: ForecastSpec) -> list[str]:
    return [one.name for one in spec.covariates if one.kind != "static"]


def _is_summed(forecasts: Sequence[SeriesOutlook], spec: ForecastSpec, aggregate: str | None) -> bool:
    if spec.hierarchy or spec.is_demand or aggregate in ("sum", "count"):
        return True
    values = np.concatenate([one.past[~np.isnan(one.past)] for one in forecasts] or [np.empty(0)])
    return bool(((values >= 0) & (values == values.round())).all())


def _effects(
    predict: Predict, series: Sequence[Series], spec: ForecastSpec, affordable: int
) -> list[tuple[str, float | None, str]]:
    """The effects of the known and past covariates, on a fixed sample of the live bottom series."""
    if not (names := _timed(spec)):
        return []
    level_of = spec.hierarchy.level_of if spec.hierarchy else {}
    live = [
        one
        for one in series
        if level_of.get(str(one.id), BOTTOM) == BOTTOM
        and one.has_history
        and not has_stopped(one.values, spec.season, spec.horizon)
    ]
    count = int(np.clip((affordable - len(series)) // (2 * len(names)), _FEWEST_EFFECT_SERIES, _EFFECT_SERIES))
    if not (sample := [live[index] for index in np.sort(np.random.default_rng(0).permutation(len(live))[:count])]):
        return []
    together = moving_together(sample, spec)
    alone = [(one,) for one in spec.covariates if one.name in names and not any(one in group for group in together)]
    return [(name_of(group), *effect(predict, sample, group, spec)) for group in (*together, *alone)]
