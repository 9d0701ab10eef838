"""Add the upper series of a hierarchy to canonical tables, and take them out again."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.canonical import (
    COVARIATE,
    categorical_from_codes,
    is_categorical,
    stacked,
    taken,
)
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.tasks.forecast.data.covariates import are_booleans
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.hierarchy_columns import from_columns
from seqarena.components.tasks.forecast.data.hierarchy_pairs import from_pairs, read_pairs
from seqarena.components.tasks.forecast.data.series import Series, encoded, series_of
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.forecast.data.splitting import Timeline
from seqarena.components.tasks.forecast.data.sums import Summation
from seqarena.components.tasks.forecast.reading.ends import longest_lag


def add_hierarchy(timeline: Timeline, options: SplitOptions) -> Hierarchy | None:
    """Build the hierarchy that `options` declare, if any, and give the `timeline` its upper series."""
    data, declared = timeline.data, options.hierarchy
    if declared is None:
        return None
    if len(timeline.series) < 2:
        raise InputError("--hierarchy needs several series, and the data has one. Name their column with --id.")
    if options.hierarchy_columns:
        hierarchy = from_columns(options.hierarchy_columns, data)
    else:
        pairs = read_pairs(Path(declared), timeline.series) if isinstance(declared, str) else declared
        hierarchy = from_pairs(pairs, timeline.series)
    lag = longest_lag(timeline.ends, data.frequency, options.horizon or 0)
    hierarchy = hierarchy.model_copy(update={"max_lag": lag})
    frame, ended = with_sums(timeline.frame, hierarchy, _encodings(timeline.frame, data), hierarchy.upper)
    timeline.align(frame, hierarchy.total)
    return hierarchy.model_copy(update={"ended": tuple(ended)})


def with_sums(
    frame: pd.DataFrame, hierarchy: Hierarchy, covariates: Sequence[Covariate], upper: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table with the `upper` series summed afresh, in place of any that it has; and the series that have ended."""
    numbers = {COVARIATE + one.name: one for one in covariates if one.categories is None}
    if booleans := [name for name in numbers if is_categorical(frame[name])]:  # their mean is a share
        frame = frame.assign(**{name: encoded(frame[name], numbers[name]) for name in booleans})
    series = series_of(frame, covariates)
    summation = Summation(hierarchy, {key: one for key, one in series.items() if key in hierarchy.lower}, covariates)
    tables = [without_sums(frame, hierarchy)]
    if sums := summation.upper(upper, series):
        tables.append(_table(list(sums.values()), covariates).reindex(columns=frame.columns))
    return stacked(tables), list(summation.ended)


def without_sums(frame: pd.DataFrame, hierarchy: Hierarchy | None) -> pd.DataFrame:
    if hierarchy is None or not (is_upper := frame["id"].isin(hierarchy.upper).to_numpy()).any():
        return frame
    frame = taken(frame, ~is_upper)
    return frame.assign(id=frame["id"].cat.remove_unused_categories()) if is_categorical(frame["id"]) else frame


def _encodings(frame: pd.DataFrame, data: Dataset) -> list[Covariate]:
    """Encodings that lose no word. The model's own are fitted later, on the training part."""
    found = []
    for name, kind in data.roles.covariates:
        column = frame[COVARIATE + name]
        has_words = is_categorical(column) and not are_booleans(column)
        found.append(Covariate(name=name, kind=kind, categories=tuple(column.cat.categories) if has_words else None))
    return found


def _table(series: Sequence[Series], covariates: Sequence[Covariate]) -> pd.DataFrame:
    owners = np.repeat(np.arange(len(series)), list(map(len, series)))
    columns = {
        "id": categorical_from_codes(owners, [str(one.id) for one in series]),
        "time": np.concatenate([one.time for one in series]),
        "value": np.concatenate([one.values for one in series]),
        "line": 0,
    }
    for kind in {one.kind for one in covariates}:
        tables = [getattr(one.covariates, kind) for one in series]
        table = np.stack(tables)[owners] if kind == "static" else np.concatenate(tables)
        for one, cells in zip((one for one in covariates if one.kind == kind), table.T, strict=True):
            if one.categories is not None:
                cells = categorical_from_codes(np.nan_to_num(cells, nan=-1).astype(int), one.categories)
            columns[COVARIATE + one.name] = cells
    return pd.DataFrame(columns, copy=False)
