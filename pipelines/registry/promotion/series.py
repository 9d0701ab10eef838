"""Compare two forecasters on the same origins, which lie after all the data that either was fitted or validated on.

The Bundle that ships was refitted on all of its data, so only later data can judge it. The tested Bundle, from before
the refit, stopped where the validation part ends, and so leaves the test part to be judged on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.calendars.calendar import have_same_times
from seqarena.components.data.tables.canonical import without_future
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.evaluation.origins import cut_at, rolling_cases
from seqarena.components.tasks.forecast.evaluation.unseen import (
    Seen,
    prepend_history,
    seen_before_test,
    split_seen_unseen,
)
from seqarena.pipelines.experiment.project import TEST
from seqarena.pipelines.experiment.tables import read_table
from seqarena.pipelines.registry.promotion.loaded_version import (
    LoadedVersion,
    VersionComparison,
    as_gate_error,
    too_little,
)
from seqarena.runtime.workspace import HISTORY, TESTED_BUNDLE


@dataclass(frozen=True)
class _Forecaster:
    """A version's shipped or tested Bundle, and the part of each series that it has seen."""

    label: str
    bundle: Bundle
    seen: Seen
    notes: list[str] = field(default_factory=list)

    @classmethod
    def tested(cls, version: LoadedVersion, history: pd.DataFrame) -> Self:
        try:
            test = version.part(TEST)
        except InputError as gone:
            notes = [f"{gone} All of its history counts as seen."]
            return cls(version.label, version.bundle, series_of(history), notes)
        with as_gate_error(f"The tested Bundle of {version.label} cannot be loaded"):
            bundle = Bundle.load(version.folder / TESTED_BUNDLE)
        return cls(version.label, bundle, seen_before_test(history, test))


def change_in_requests(challenger: LoadedVersion, champion: LoadedVersion) -> str | None:
    """What the champion's callers would have to send differently, if anything."""
    ours, theirs = (version.bundle.task.spec for version in (challenger, champion))
    if ours.covariates_of("known") and ours.horizon > theirs.horizon:
        return f"it needs the known covariates for {ours.horizon} steps, in place of {theirs.horizon}"
    return None


def compare_versions(challenger: LoadedVersion, champion: LoadedVersion, data: Dataset | None) -> VersionComparison:
    ours, theirs = (version.bundle.task.spec for version in (challenger, champion))
    if not have_same_times(ours.frequency, theirs.frequency):
        steps = [spec.frequency or "none" for spec in (ours, theirs)]
        raise GateError(f"{challenger.label} has the frequency {steps[0]}, and {champion.label} has {steps[1]}.")
    horizon, notes, shortfalls = min(ours.horizon, theirs.horizon), [], []
    if ours.horizon != theirs.horizon:
        notes.append(
            f"{challenger.label} forecasts {ours.horizon} steps and {champion.label} {theirs.horizon}, "
            f"so they were compared on the first {horizon}."
        )
    for source, rows, earlier, pair in _attempts(challenger, champion, data):
        said = [note for one in pair for note in one.notes]
        try:
            past, held_out = split_seen_unseen(rows, [one.seen for one in pair])
            used, dropped = int(held_out["value"].count()), int(past["value"].count())
            if used < horizon:
                raise InputError(f"{used:,} of its {used + dropped:,} values come after both, and {horizon} are needed")
            past = past if earlier is None else prepend_history(past, earlier, rows)
            cases = [_cases(one.bundle, horizon, held_out, past) for one in pair]
        except InputError as error:
            shortfalls += [*said, f"In {source}: {str(error).rstrip('.')}."]
            continue
        if pair[0].bundle is not challenger.bundle:
            said.append("The Bundles from before the refit were compared, since those that ship saw these values.")
        # MASE is scaled by a season, so both versions are scored against the challenger's evaluation set.
        scores = [_score(one, own, cases[0]) for one, own in zip(pair, cases, strict=True)]
        used = int((~np.isnan(cases[0].truth.actual)).sum())
        return VersionComparison(
            scores[0], scores[1], source, "values", used, dropped, cases[0].instances, [*notes, *said]
        )
    raise too_little(list(dict.fromkeys(shortfalls)))


def _attempts(
    challenger: LoadedVersion, champion: LoadedVersion, data: Dataset | None
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame | None, list[_Forecaster]]]:
    """The data to compare on, best first: its name, its rows, any history that precedes them, and the two Bundles."""
    versions = [(version, _history(version)) for version in (challenger, champion)]
    if data is None:
        tested = [_Forecaster.tested(*version) for version in versions]
        yield from ((f"the series of {version.label}", history, None, tested) for version, history in versions)
        return
    history = versions[0][1]
    rows = challenger.bundle.task.aligned(data, history)
    yield "the given data", rows, history, [_Forecaster(v.label, v.bundle, series_of(seen)) for v, seen in versions]
    yield "the given data", rows, history, [_Forecaster.tested(*version) for version in versions]


def _history(version: LoadedVersion) -> pd.DataFrame:
    with as_gate_error(f"The series that {version.label} was trained on cannot be read"):
        return without_future(read_table(version.folder / HISTORY))[0]


def _cases(bundle: Bundle, horizon: int, held_out: pd.DataFrame, past: pd.DataFrame) -> EvaluationSet[Series]:
    """An evaluation set with the same origins for any Bundle, and the covariates that this one's horizon needs."""
    spec = bundle.task.spec
    common = spec.model_copy(update={"horizon": horizon, "series": {}})
    truth = rolling_cases(common, held_out, past if len(past) else None, thin=False).truth
    origins = zip(truth.owner, truth.start, strict=True)
    return EvaluationSet([cut_at(truth.series[owner], start, spec.horizon) for owner, start in origins], truth)


def _score(forecaster: _Forecaster, own: EvaluationSet[Series], common: EvaluationSet[Series]) -> dict[str, float]:
    horizon = common.truth.actual.shape[1]
    with as_gate_error(f"{forecaster.label} cannot be scored"):
        shortened: list[dict[str, Any]] = [
            {"quantiles": {level: steps[:horizon] for level, steps in prediction["quantiles"].items()}}
            for prediction in forecaster.bundle.predict(own.instances)
        ]
        return forecaster.bundle.task.score(shortened, common).metrics
