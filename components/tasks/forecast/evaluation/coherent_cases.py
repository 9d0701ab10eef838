"""Held-out cases of a hierarchy. All of its series are forecast from the same origins, so that they can be summed."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.tables.canonical import grouped, stacked, taken
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.hierarchy_tables import with_sums, without_sums
from seqarena.components.tasks.forecast.data.series import Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.data.splitting import MIN_TRAINING
from seqarena.components.tasks.forecast.data.stored import padded
from seqarena.components.tasks.forecast.data.sums import Sum
from seqarena.components.tasks.forecast.evaluation.origins import Truth, rolling_cases

_THIN_SERIES = 400  # fewer than `rolling_cases` keeps, so that it drops none
_SIBLINGS = 20
_MOST_CASES, _FEWEST_ORIGINS = 100_000, 2


def coherent_cases(
    spec: ForecastSpec, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False, horizon: int = 0
) -> EvaluationSet[Series]:
    """As `rolling_cases`, with the upper series of any hierarchy. A `thin` one is summed from a sample of series."""
    hierarchy = spec.hierarchy
    present = set(held_out["id"].unique()) if hierarchy else set()
    if hierarchy is None or past is None or present.isdisjoint(hierarchy.bottom):
        return rolling_cases(spec, held_out, past, thin=thin, horizon=horizon)
    if thin and len(hierarchy.level_of) > _THIN_SERIES:
        sample = _sample(hierarchy, present)
        held_out, past = (taken(part, part["id"].isin(sample).to_numpy()) for part in (held_out, past))
        held_out, past = _summed(spec, hierarchy, held_out, past, list(hierarchy.upper))
    elif hierarchy.total not in present or not (past["id"] == hierarchy.total).any():
        accounted = present | set(hierarchy.ended)
        absent = hierarchy.counts([key for key in hierarchy.bottom if key not in accounted])
        held_out, past = _summed(spec, hierarchy, held_out, past, [key for key, count in absent.items() if not count])
    if not thin:
        steps = (horizon or spec.horizon) * max(_MOST_CASES // len(present), _FEWEST_ORIGINS)
        if len(times := np.sort(held_out["time"].unique())) > steps:
            held_out = taken(held_out, (held_out["time"] < times[steps]).to_numpy())
    cases = rolling_cases(spec, held_out, past, thin=thin, horizon=horizon)
    return _at_common_origins(cases.truth, hierarchy, spec.horizon)


def _sample(hierarchy: Hierarchy, present: set[str]) -> list[str]:
    """Bottom series that make a hierarchy of at most `_THIN_SERIES`. They come in sets of siblings, to be summed."""
    rng = np.random.default_rng(0)
    columns = rng.permutation([column for key, column in hierarchy.lower.items() if key in present])
    finest = max(hierarchy.levels, key=lambda level: len(level.series))
    parents = pd.Series(np.array(finest.parents)[columns])
    columns = columns[np.lexsort((parents.factorize()[0], parents.groupby(parents).cumcount() // _SIBLINGS))]
    added = 1 + sum(~pd.Series(np.array(level.parents)[columns]).duplicated().to_numpy() for level in hierarchy.levels)
    return [hierarchy.bottom[column] for column in columns[np.cumsum(added) <= _THIN_SERIES]]


def _summed(
    spec: ForecastSpec, hierarchy: Hierarchy, held_out: pd.DataFrame, past: pd.DataFrame, upper: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The two tables, each with its share of the `upper` series."""
    held_out, past = without_sums(held_out, hierarchy), without_sums(past, hierarchy)
    firsts = np.sort(held_out.drop_duplicates("id")["time"].to_numpy())
    past = taken(past, (past["time"] <= held_out["time"].max()).to_numpy())
    rows = grouped(stacked([past.assign(later=False), held_out.assign(later=True)]))
    rows = with_sums(rows, hierarchy, spec.given_covariates, upper)[0]
    marks = rows.pop("later")
    has_past = rows.groupby("id", observed=True).cumcount() >= MIN_TRAINING  # as a late series does in a run
    later = np.where(marks.isna(), has_past & (rows["time"] >= firsts[len(firsts) // 2]), marks).astype(np.bool_)
    return taken(rows, later), taken(rows, ~later)


def _at_common_origins(truth: Truth, hierarchy: Hierarchy, horizon: int) -> EvaluationSet[Series]:
    """Give each series the origins of the highest one. A series that begins late is summed before it is scored."""
    rank = {key: place for place, key in enumerate(hierarchy.level_of)}
    top = min(range(len(truth.series)), key=lambda index: rank.get(str(truth.series[index].id), len(rank)))
    origins = truth.series[top].time[truth.start[truth.owner == top] - 1]
    periods, steps = truth.origin[truth.owner == top], truth.actual.shape[1]
    bounds = np.searchsorted(truth.owner, np.arange(len(truth.series) + 1))

    owners, starts, numbers, actual = [], [], [], []
    for index, (series, first) in enumerate(zip(truth.series, truth.first_held_out, strict=True)):
        start, seen = np.searchsorted(series.time, origins, side="right"), np.flatnonzero(~np.isnan(series.values))
        goes_on = (seen[0] < start) & (start <= seen[-1]) & (series.time[start - 1] == origins)
        scored = padded(series.values, len(series) + steps)
        scored[:first] = np.nan
        start, number = start[goes_on], periods[goes_on]
        if np.isnan(scored[start[:, None] + np.arange(steps)]).all():  # then it keeps its own origins
            start, number = (column[bounds[index] : bounds[index + 1]] for column in (truth.start, truth.origin))
        owners.append(np.full(len(start), index))
        starts.append(start)
        numbers.append(number)
        actual.append(scored[start[:, None] + np.arange(steps)])
    owner, start, number = map(np.concatenate, (owners, starts, numbers))
    origin = np.unique(number, return_inverse=True)[1]
    truth = replace(truth, owner=owner, start=start, origin=origin, actual=np.concatenate(actual))
    instances = [_cut(truth.series[index], step, horizon) for index, step in zip(owner, start, strict=True)]
    return EvaluationSet(_with_parts(instances, hierarchy), truth)


def _cut(series: Series, origin: int, horizon: int) -> Series:
    if (given := (series := series[:origin]).covariates) is None:
        return series
    return replace(series, covariates=replace(given, known=padded(given.known, origin + horizon)))


def _with_parts(instances: list[Series], hierarchy: Hierarchy) -> list[Series]:
    """Mark the upper series as sums of the bottom series that share their origin."""
    bottom = defaultdict(list)
    for one in instances:
        if one.id in hierarchy.lower:
            bottom[one.time[-1]].append(str(one.id))
    counts = {origin: hierarchy.counts(keys) for origin, keys in bottom.items()}
    return [
        Sum(one.id, one.time, one.values, one.covariates, parts=counts[one.time[-1]][str(one.id)])
        if one.id in hierarchy.upper and one.time[-1] in counts
        else one
        for one in instances
    ]
