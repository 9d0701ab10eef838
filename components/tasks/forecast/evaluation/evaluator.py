"""Score forecasters on the same origins, which lie after all the data that any of them was fitted or validated on.

The Bundle that ships was refitted on all of its data, so only later data can judge it. The tested Bundle, from before
the refit, stopped where the validation part ends, and so leaves the test part to be judged on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.evaluator import GIVEN_DATA, Evaluator, TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.calendars.calendar import have_same_times
from seqarena.components.data.tables.canonical import without_future
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.tasks.forecast.data.alignment import require_frequency
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.evaluation.metric_inputs import at_steps
from seqarena.components.tasks.forecast.evaluation.origins import align_with_history, cut_at, rolling_cases
from seqarena.components.tasks.forecast.evaluation.unseen import (
    Seen,
    prepend_history,
    seen_before_test,
    seen_by_cutoffs,
    shares_series,
    split_seen_unseen,
)

_LATER = "after the model's data"
_TESTED = "of the test part, with the model as it was tested, before any refit on them"
_OTHER_SERIES = "at the end of series that are not the model's"
_NO_HISTORY = "Its history is not at hand, so whether the model has seen these series under other ids cannot be known."


@dataclass(frozen=True)
class _Forecaster:
    """A shipped or tested Bundle, and the part of each series that it has seen."""

    bundle: Bundle
    seen: Seen
    notes: Sequence[str] = ()


class ForecastEvaluator(Evaluator):
    unit = "value"
    remedy = "later values"

    def candidates(self, models: Sequence[TrainedModel], data: Dataset | None) -> Iterator[Unseen]:
        histories = [_history(model, required=len(models) > 1) for model in models]
        if data is None:
            tested = list(map(_tested, models, histories))
            for model, history in zip(models, histories, strict=True):
                if history is not None:
                    yield self._after(tested, f"the series of {model.label}", history, None, _TESTED)
            return
        shipped, history = list(map(_shipped, models, histories)), histories[0]
        rows = data.frame if history is None else _aligned(data, history, models[0].bundle.task.spec)
        if len(models) == 1 and not shares_series(rows, shipped[0].seen):
            warnings = [_NO_HISTORY] if history is None else []
            yield Unseen(GIVEN_DATA, [models[0].bundle], rows, 0, scope=_OTHER_SERIES, warnings=warnings)
            return
        yield self._after(shipped, GIVEN_DATA, rows, history, _LATER)
        yield self._after(list(map(_tested, models, histories)), GIVEN_DATA, rows, history, _TESTED)

    def size(self, rows: pd.DataFrame) -> int:
        return int(rows["value"].count())

    def fewest(self, bundles: Sequence[Bundle]) -> int:
        return min(int(bundle.task.spec.horizon) for bundle in bundles)

    def cases(self, unseen: Unseen) -> list[EvaluationSet[Series]]:
        """Several Bundles get the origins of the shortest horizon, each with the covariates that its own needs."""
        if len(unseen.bundles) == 1:
            return super().cases(unseen)
        common = {"horizon": self.fewest(unseen.bundles), "series": {}}
        specs = [bundle.task.spec for bundle in unseen.bundles]
        truths = [rolling_cases(one.model_copy(update=common), unseen.rows, unseen.past, False).truth for one in specs]
        cases = []
        for spec, truth in zip(specs, truths, strict=True):
            origins = zip(truth.owner, truth.start, strict=True)
            instances = [cut_at(truth.series[owner], start, spec.horizon) for owner, start in origins]
            cases.append(EvaluationSet(instances, truths[0]))  # MASE is scaled by a season: the challenger's, for all
        return cases

    def used(self, unseen: Unseen, cases: EvaluationSet[Series]) -> int:
        return int((~np.isnan(cases.truth.actual)).sum())

    def predict(self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Series]) -> list[Prediction]:
        steps = range(self.fewest(unseen.bundles))
        return [at_steps(prediction, steps) for prediction in bundle.predict(cases.instances)]

    def spec_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        ours, theirs = ({name.casefold() for name in one.spec["series"]} for one in (new, old))
        # A lone series is named after its column or its file, which says nothing more than its roles do.
        is_lone = not (new.roles.id or old.roles.id) and len(ours) == len(theirs) == 1
        if ours and theirs and ours.isdisjoint(theirs) and not is_lone:
            yield "the two have no series in common"

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        ours, theirs = challenger.bundle.task.spec, champion.bundle.task.spec
        if ours.covariates_of("known") and ours.horizon > theirs.horizon:
            yield f"it needs the known covariates for {ours.horizon} steps, in place of {theirs.horizon}"
        if not have_same_times(ours.frequency, theirs.frequency):
            yield f"it has the frequency {ours.frequency or 'none'}, in place of {theirs.frequency or 'none'}"

    def _after(
        self, models: Sequence[_Forecaster], source: str, rows: pd.DataFrame, history: pd.DataFrame | None, scope: str
    ) -> Unseen:
        """The `rows` after all that the models have seen. `history` may precede them."""
        past, later = split_seen_unseen(rows, [model.seen for model in models])
        dropped, notes = self.size(past), [note for model in models for note in model.notes]
        past = past if history is None else prepend_history(past, history, rows)
        if len(set(horizons := [model.bundle.task.spec.horizon for model in models])) > 1:
            steps = " and ".join(map(str, horizons))
            notes.insert(0, f"The two forecast {steps} steps, so they are compared on the first {min(horizons)}.")
        bundles = [model.bundle for model in models]
        return Unseen(source, bundles, later, dropped, past if len(past) else None, scope, notes)


def _aligned(data: Dataset, history: pd.DataFrame, spec: ForecastSpec) -> pd.DataFrame:
    """The rows of a later file, named and numbered so that they follow on from `history`."""
    frame = align_with_history(data, history)
    for series in series_of(frame).values():
        require_frequency(series, spec)
    return frame


def _history(model: TrainedModel, *, required: bool) -> pd.DataFrame | None:
    if (history := model.history()) is None and required:
        raise InputError(f"The series that {model.label} was trained on are not at hand.")
    return None if history is None else without_future(history)[0]


def _shipped(model: TrainedModel, history: pd.DataFrame | None) -> _Forecaster:
    return _Forecaster(model.bundle, seen_by_cutoffs(model.bundle.task.spec) if history is None else series_of(history))


def _tested(model: TrainedModel, history: pd.DataFrame | None) -> _Forecaster:
    """The tested Bundle, or the shipped one where it is not known which values were held out."""
    try:
        test, bundle = model.part("test"), model.tested()
    except InputError as gone:
        return replace(_shipped(model, history), notes=[f"{gone} All of its history counts as seen."])
    return _shipped(model, None) if history is None else _Forecaster(bundle, seen_before_test(history, test))
