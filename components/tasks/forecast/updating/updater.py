"""Extend a forecaster's history, and judge the update by its data, its requests and its forecasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.base.phrases import counted, listed, quoted
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.updater import Extension, NothingNewError, Updater
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.canonical import COVARIATE, grouped, is_categorical, stacked, taken, without_future
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.refitting import refitted_pairs
from seqarena.components.tasks.forecast.data.hierarchy_tables import without_sums
from seqarena.components.tasks.forecast.data.matching import cells_at, differing, places_in, with_future_rows
from seqarena.components.tasks.forecast.data.peers import fit_peers
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import MEAN, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.reading.ends import ended_series, series_ends
from seqarena.components.tasks.forecast.updating.joining import joined_dataset
from seqarena.components.tasks.forecast.updating.last_step import incomplete_last_step
from seqarena.components.tasks.forecast.updating.units import other_units

_FIXED = (
    *("horizon", "season", "long_seasons", "frequency", "fill"),
    *("transform", "typical_length", "intermittent", "has_distribution"),
)
_MOST_REVISED = 0.05
_SAMPLED = 16
_RECENT_STEPS = 100
_LEEWAY = 0.25  # forecasts may differ by half of the champion's 80% band and this share of the level
_MOST_APART = 0.25  # of the sampled series


class ForecastUpdater(Updater):
    def extend(self, model: TrainedModel, data: Dataset, options: SplitOptions) -> Extension:
        task, roles, (history, future) = model.bundle.task, model.bundle.manifest.roles, _stored(model)
        dataset = joined_dataset(history, future, data, task.spec, roles)
        old, new = with_future_rows(history, future), with_future_rows(dataset.frame, dataset.future)
        places, columns = places_in(old, new), new.columns.intersection(old.columns).difference(["id", "time", "line"])
        changed = {name: differing(new[name], cells_at(old[name], places)) for name in columns}
        if not any(cells.any() for cells in changed.values()):
            raise NothingNewError(
                f"The data adds nothing to the history of {model.label}, which ends at {_end(history)}."
            )

        # The race has settled the transforms, and has checked the covariates for leaks.
        settled = {"transform": "none", "test_size": 0, "confirm_known": roles.known_covariates}
        prepared = task.prepare(dataset, options.model_copy(update=task.inherited_options(roles) | settled))
        spec = self._extended(task.spec, prepared.task.spec)
        # The fresh spec numbers the words of a static covariate in its own order, and requests go by the champion's.
        spec = spec.model_copy(update={"peers": fit_peers(without_sums(prepared.train, spec.hierarchy), spec)})
        had_value = cells_at(old["value"], places).notna().to_numpy()
        changes = {
            "added": int((changed["value"] & ~had_value).sum()),
            "revised": int((changed["value"] & had_value).sum()),
            "new_series": [key for key in dataset.frame["id"].unique() if key not in task.spec.series],
            "previous_end": _end(history),
            "end": _end(dataset.frame),
        }
        rows = grouped(stacked([prepared.train, prepared.validation]))
        return Extension(type(task)(spec), dataset, rows, changes, _sentence(changes))

    def fixed_spec(self, spec: ForecastSpec) -> dict[str, Any]:
        return {name: getattr(spec, name) for name in _FIXED}

    def check_data(self, update: TrainedModel, champion: TrainedModel) -> str:
        spec, (rows, ahead), (history, future) = update.bundle.task.spec, _stored(update), _stored(champion)
        known = history["value"].notna().to_numpy()
        now = cells_at(rows["value"], places_in(rows, history))
        if lost := int((known & now.isna().to_numpy()).sum()):
            raise GateError(f"its history lacks {counted(lost, 'value')} of the champion's. Update the champion again")
        if (revised := int((known & differing(now, history["value"])).sum())) > _MOST_REVISED * known.sum():
            raise GateError(f"it changes {revised:,} of the champion's {known.sum():,} values, so it needs a new race")
        if (skipped := _steps_skipped(rows, history)) > max(spec.horizon, spec.season):
            raise GateError(f"it skips {skipped:,} steps after {_end(history)}, where the champion's history ends")
        _require_same_units(with_future_rows(rows, ahead), with_future_rows(history, future), spec)
        if fault := incomplete_last_step(rows, history, spec.season):
            raise GateError(f"its last step looks half loaded: {fault}")
        revisions = f", revises {counted(revised, 'value')}," if revised else ""
        return (
            f"its data extends the champion's from {_end(history)} to {_end(rows)}{revisions} and shows no change of "
            "units and no half-loaded last step"
        )

    def check_predictions(self, update: TrainedModel, champion: TrainedModel) -> str:
        """Both forecast from the same histories. Members that were only copied would agree, so they are not asked."""
        sample = self.sample(update)
        for new, old in [*refitted_pairs(update.bundle, champion.bundle)] or [(update.bundle, champion.bundle)]:
            ours, theirs = (np.stack(bundle.model.predict(sample)) for bundle in (new, old))
            if not np.isfinite(ours).all():
                raise GateError(f"its {new.manifest.family} gives forecasts that are not finite")
            if len(apart := _far_apart(ours, theirs, sample)) > _MOST_APART * len(sample):
                raise GateError(
                    f"its {new.manifest.family} forecasts far outside the champion's range for {listed(apart)}"
                )
        return f"its forecasts of {len(sample):,} sampled series lie in a sane range of the champion's"

    def sample(self, model: TrainedModel) -> list[Series]:
        spec, (history, future) = model.bundle.task.spec, _stored(model)
        ends = series_ends(history)
        keys = ends.index.difference(ended_series(ends, spec.frequency, spec.horizon), sort=False)
        keys = keys[:: -(-len(keys) // _SAMPLED)]
        rows = with_future_rows(history, future)
        lengths, sample = history["id"].value_counts(), []
        for key, series in series_of(taken(rows, rows["id"].isin(keys).to_numpy()), spec.covariates).items():
            if (given := (series := series[: lengths[key]]).covariates) is not None:
                known = np.pad(given.known, [(0, spec.horizon), (0, 0)], constant_values=np.nan)
                series = replace(series, covariates=replace(given, known=known[: len(series) + spec.horizon]))
            sample.append(series)
        return sample

    def _extended(self, old: ForecastSpec, fresh: ForecastSpec) -> ForecastSpec:
        """The `fresh` spec of the longer history, with all that the `old` one's models were built around."""
        series = {
            key: known.model_copy(
                update={"transform": old.series[key].transform if key in old.series else old.transform}
            )
            for key, known in fresh.series.items()
        }
        covariates = []
        for ours, theirs in zip(old.covariates, fresh.covariates, strict=True):
            optional_in = (*ours.optional_in, *(key for key in theirs.optional_in if key not in old.series))
            covariates.append(ours.model_copy(update={"optional_in": optional_in}))
        return fresh.model_copy(update={**self.fixed_spec(old), "series": series, "covariates": tuple(covariates)})


def _stored(model: TrainedModel) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    if (table := model.history()) is None:
        raise InputError(f"The series that {model.label} was trained on are not at hand.")
    return without_future(table)


def _end(history: pd.DataFrame) -> str | int:
    return format_times(history["time"].to_numpy()[history["value"].notna()].max(keepdims=True))[0]


def _sentence(changes: dict[str, Any]) -> str:
    parts = [f"Added {counted(changes['added'], 'value')}"]
    parts += [f"revised {changes['revised']:,}"] if changes["revised"] else []
    parts += [f"took in {len(new):,} new series ({listed(new)})"] if (new := changes["new_series"]) else []
    return f"{', '.join(parts)}. The history ended at {changes['previous_end']}, and now ends at {changes['end']}."


def _steps_skipped(rows: pd.DataFrame, history: pd.DataFrame) -> int:
    """The longest run of times after the `history` at which no series has a value."""
    later = rows[rows["time"] > history["time"].max()]
    filled = np.flatnonzero(later["value"].notna().groupby(later["time"]).any())
    return int(np.diff(filled, prepend=-1).max(initial=1)) - 1


def _require_same_units(new: pd.DataFrame, old: pd.DataFrame, spec: ForecastSpec) -> None:
    columns = {COVARIATE + one.name: f"values of {quoted(one.name)}" for one in spec.covariates if one.kind != "static"}
    places = places_in(old, new)
    for column, name in {"value": "values", **columns}.items():
        if column in old and not (is_categorical(new[column]) or is_categorical(old[column])):
            is_new = differing(new[column], cells_at(old[column], places))
            if fault := other_units(new, is_new, old, column, is_target=column == "value"):
                raise GateError(f"its new {name} {fault}, as if in other units")


def _far_apart(ours: Floats, theirs: Floats, sample: list[Series]) -> list[str | None]:
    """The ids whose forecasts, [series, horizon, 9 or 10] both, lie further apart than a refit explains."""
    points = [MEDIAN, *range(MEAN, ours.shape[-1])]
    distance = np.abs(ours[..., points] - theirs[..., points]).mean(1).max(1)
    sizes = np.array([np.abs(one.values[~np.isnan(one.values)][-_RECENT_STEPS:]).mean() for one in sample])
    allowed = (theirs[..., MEAN - 1] - theirs[..., 0]).mean(1) / 2 + _LEEWAY * sizes
    return [one.id for one, is_far in zip(sample, (distance > allowed) & (sizes > 0), strict=True) if is_far]
