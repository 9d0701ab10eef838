"""Score forecasters on the same origins, which lie after all the data that any of them was fitted or validated on.

The Bundle that ships was refitted on all of its data, so only later data can judge it. The tested Bundle, from before
the refit, stopped where the validation part ends, and so leaves the test part to be judged on.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.evaluator import GIVEN_DATA, Backtester, TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.calendars.calendar import have_same_times, parse_times
from seqarena.components.data.tables.canonical import grouped, rows_by_id, stacked, taken, without_future
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.alignment import require_frequency
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.evaluation.actuals import with_stored_covariates
from seqarena.components.tasks.forecast.evaluation.backtest import backtest_rows, breakdowns
from seqarena.components.tasks.forecast.evaluation.coherent_cases import coherent_cases
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard, at_steps

_LATER = "after the model's data"
_TESTED = "from the test part on, with the model as it was tested, before any refit on them"
_OTHER_SERIES = "at the end of series that are not the model's"
_NO_HISTORY = "Its history is not at hand, so whether the model has seen these series under other ids cannot be known."
_LANDMARK = 8  # consecutive values that identify a position in a series


class _Seen(NamedTuple):
    """A shipped or tested Bundle, and the part of each series that it has seen."""

    bundle: Bundle
    series: Mapping[str, Series]
    notes: Sequence[str] = ()


class ForecastEvaluator(Backtester):
    unit = "value"
    remedy = "later values"

    def candidates(self, models: Sequence[TrainedModel], data: Dataset | None) -> Iterator[Unseen]:
        tables = [_stored(model, required=len(models) > 1) for model in models]
        histories = [None if table is None else without_future(table)[0] for table in tables]
        if data is None:
            tested = list(map(_tested, models, histories))
            for model, history in zip(models, histories, strict=True):
                if history is not None:
                    yield self._after(tested, f"the series of {model.label}", history, None, _TESTED)
            return
        shipped, history = list(map(_shipped, models, histories)), histories[0]
        rows = data.frame if history is None else align_with_history(data, history)
        rows, cautions = with_stored_covariates(rows, tables[0], models[0].bundle.manifest.roles)
        series, seen = series_of(rows), shipped[0].series
        for one in series.values() if history is not None else ():
            require_frequency(one, models[0].bundle.task.spec)
        if len(models) == 1 and not (series.keys() & seen.keys() or _landmarks(series) & _landmarks(seen)):
            warnings = [_NO_HISTORY] if history is None else []
            yield Unseen(GIVEN_DATA, [models[0].bundle], rows, 0, scope=_OTHER_SERIES, warnings=warnings)
            return
        yield replace(self._after(shipped, GIVEN_DATA, rows, history, _LATER), warnings=cautions)
        tested = list(map(_tested, models, histories))
        yield replace(self._after(tested, GIVEN_DATA, rows, history, _TESTED), warnings=cautions)

    def size(self, rows: pd.DataFrame) -> int:
        return int(rows["value"].count())

    def fewest(self, bundles: Sequence[Bundle]) -> int:
        return min(int(bundle.task.spec.horizon) for bundle in bundles)

    def cases(self, unseen: Unseen) -> list[EvaluationSet[Series]]:
        """Several Bundles get the origins of the shortest horizon, each with the covariates that its own needs."""
        if len(unseen.bundles) == 1:
            return super().cases(unseen)
        # A series' own frequency could give each Bundle other origins.
        shared = {"series": {}, "hierarchy": unseen.bundles[0].task.spec.hierarchy}
        specs = [bundle.task.spec.model_copy(update=shared) for bundle in unseen.bundles]
        steps = self.fewest(unseen.bundles)
        cases = [coherent_cases(spec, unseen.rows, unseen.past, horizon=steps) for spec in specs]
        # MASE is scaled by the challenger's season, and the series have the challenger's weights.
        weight = np.array([unseen.bundles[0].task.spec.weight_of(series.id) for series in cases[0].truth.series])
        return [replace(own, truth=replace(cases[0].truth, weight=weight)) for own in cases]

    def used(self, unseen: Unseen, cases: EvaluationSet[Series]) -> int:
        return int((~np.isnan(cases.truth.actual)).sum())

    def predict(self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Series]) -> list[Prediction]:
        steps = range(self.fewest(unseen.bundles))
        return [at_steps(prediction, steps) for prediction in bundle.predict(cases.instances)]

    def backtest(
        self, unseen: Unseen, cases: EvaluationSet[Series]
    ) -> tuple[pd.DataFrame, dict[str, float], dict[str, list[dict[str, Any]]]]:
        predictions = self.predict(unseen, bundle := unseen.bundles[0], cases)
        card = bundle.task.score(predictions, cases)
        assert isinstance(card, ForecastScorecard)
        return backtest_rows(card, predictions), card.metrics, breakdowns(card)

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        # A request's covariates are looked up as columns are, so another spelling of a name is the same input.
        kinds = dict(old.roles.covariates)
        if {lookup(name, [*kinds]): kind for name, kind in new.roles.covariates} != kinds:
            covariates = [", ".join(f"{name} ({kind})" for name, kind in one.roles.covariates) for one in (new, old)]
            yield f"its covariates are {covariates[0] or 'none'}, in place of {covariates[1] or 'none'}"
        if old.spec.get("hierarchy") and not new.spec.get("hierarchy"):
            yield "it has no hierarchy"
        ours, theirs = ({name.casefold() for name in one.spec["series"]} for one in (new, old))
        # A lone series is named after its column or its file, which says nothing more than its roles do.
        is_lone = not (new.roles.id or old.roles.id) and len(ours) == len(theirs) == 1
        if ours and theirs and ours.isdisjoint(theirs) and not is_lone:
            yield "the two have no series in common"

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        ours, theirs = challenger.bundle.task.spec, champion.bundle.task.spec
        if challenger.bundle.manifest.roles.known_covariates and ours.horizon > theirs.horizon:
            yield f"it needs the known covariates for {ours.horizon} steps, in place of {theirs.horizon}"
        if not have_same_times(ours.frequency, theirs.frequency):
            yield f"it has the frequency {ours.frequency or 'none'}, in place of {theirs.frequency or 'none'}"

    def _after(
        self, models: Sequence[_Seen], source: str, rows: pd.DataFrame, history: pd.DataFrame | None, scope: str
    ) -> Unseen:
        """The `rows` after all that the models have seen. `history` may precede them."""
        series, is_seen = series_of(rows), np.zeros(len(rows), dtype=np.bool_)
        steps = np.max([_steps_seen(series, model.series) for model in models], axis=0)
        for places, count in zip(rows_by_id(rows).values(), steps, strict=True):
            is_seen[places[:count]] = True
        past = taken(rows, is_seen)
        dropped, notes = self.size(past), [note for model in models for note in model.notes]
        if history is not None:
            times, before = history["time"].to_numpy(), np.zeros(len(history), dtype=np.bool_)
            for key, places in rows_by_id(history).items():
                before[places] = key in series and times[places] < series[key].time[0]
            past = grouped(stacked([taken(history, before).reindex(columns=past.columns), past]))
        if len(set(horizons := [model.bundle.task.spec.horizon for model in models])) > 1:
            both = " and ".join(map(str, horizons))
            notes.insert(0, f"The two forecast {both} steps, so they are compared on the first {min(horizons)}.")
        bundles = [model.bundle for model in models]
        return Unseen(source, bundles, taken(rows, ~is_seen), dropped, past if len(past) else None, scope, notes)


def align_with_history(data: Dataset, past: pd.DataFrame) -> pd.DataFrame:
    """The table of `data`, with ids and step numbers that continue `past` if its file has no id or time column."""
    frame, known = data.frame.copy(), series_of(past)
    if data.roles.id is None and len(known) == frame["id"].nunique() == 1:
        frame["id"] = next(iter(known))
    if data.roles.time is None:
        for key, rows in rows_by_id(frame).items():
            before = known.get(key)
            if before is None or before.time.dtype.kind == "M":
                continue
            shared = min(len(before), len(rows))
            if not np.array_equal(frame["value"].to_numpy()[rows[:shared]], before.values[:shared], equal_nan=True):
                frame.iloc[rows, frame.columns.get_loc("time")] += before.time[-1]
    return frame


def _stored(model: TrainedModel, *, required: bool) -> pd.DataFrame | None:
    if (table := model.history()) is None and required:
        raise InputError(f"The series that {model.label} was trained on are not at hand.")
    return table


def _shipped(model: TrainedModel, history: pd.DataFrame | None) -> _Seen:
    """The Bundle that ships. Without its `history`, only each series' cutoff time is known, and no values."""
    if history is not None:
        return _Seen(model.bundle, series_of(history))
    cutoffs = {key: parse_times([known.cutoff]) for key, known in model.bundle.task.spec.series.items()}
    return _Seen(model.bundle, {key: Series(key, time, np.full(1, np.nan)) for key, time in cutoffs.items()})


def _tested(model: TrainedModel, history: pd.DataFrame | None) -> _Seen:
    """The tested Bundle, or the shipped one where it is not known which values were held out."""
    try:
        test, bundle = model.part("test"), model.tested()
    except InputError as gone:
        return _shipped(model, history)._replace(notes=[f"{gone} All of its history counts as seen."])
    if history is None:
        return _shipped(model, None)
    whole, held_out = series_of(history), series_of(test) if len(test) else {}
    seen = {}
    # The history of an update goes on past the data of the race that tested it, and may have further series.
    for key, series in whole.items():
        if key in held_out:
            seen[key] = series[: int(np.searchsorted(series.time, held_out[key].time[0]))]
        elif known := bundle.task.spec.series.get(key):
            seen[key] = series[: series.steps_until(parse_times([known.cutoff])[0])]
    return _Seen(bundle, seen)


def _landmarks(series: Mapping[str, Series]) -> set[tuple[float, ...]]:
    """The values at either end of each series, by which it is recognised under another id."""
    ends = (part for one in series.values() for part in (one.values[:_LANDMARK], one.values[-_LANDMARK:]))
    # Unrelated series may well share a run of zeros.
    return {tuple(end.tolist()) for end in ends if not np.isnan(end).any() and len(set(end)) > _LANDMARK / 2}


def _steps_seen(series: Mapping[str, Series], seen: Mapping[str, Series]) -> list[int]:
    known = {key: one for key, one in seen.items() if len(one)}
    # An unknown series may be a training series renamed, or correlated with one, so it gets the latest cutoff.
    latest = max(known.values(), key=lambda one: one.time[-1])
    if any(one.time.dtype.kind != latest.time.dtype.kind for one in series.values()):
        raise InputError("Of this data and the model's own, one has dates and the other step numbers. Use one kind.")
    return [_steps_shared(one, known.get(key, latest)) for key, one in series.items()]


def _steps_shared(series: Series, seen: Series) -> int:
    steps, landmark = series.steps_until(seen.time[-1]), seen.values[-_LANDMARK:]
    if series.time.dtype.kind == "M" or len(series) < len(landmark) or np.isnan(landmark).all():
        return steps
    # Rows without times are numbered afresh in each file, so what was seen may now stand later.
    windows = np.lib.stride_tricks.sliding_window_view(series.values, len(landmark))
    ends = np.flatnonzero(np.isclose(windows, landmark, rtol=1e-12, atol=0, equal_nan=True).all(1)) + len(landmark)
    return steps if steps in ends else max([steps, *ends.tolist()])
