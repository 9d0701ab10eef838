"""Turn a table of series, or a large file of them, into the instances of a request."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.files.file import DataFile
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.canonical import COVARIATE, grouped, spans_by_id, stacked, taken
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.spellings import folded
from seqarena.components.reading.reader import read_table, warn_of
from seqarena.components.tasks.forecast.reading.ends import cut_future, history_ends, series_ends

_CHUNKS_IN_A_GROUP = 4

_Tables = Callable[[], Iterator[Table]]


def series_instances(
    frame: pd.DataFrame, roles: Roles | None = None, future: pd.DataFrame | None = None
) -> list[dict[str, Any]]:
    """Each series of a canonical table as a forecast instance, with the covariates of `roles`."""
    codes, distinct = frame["time"].factorize()
    times = np.array(format_times(distinct.to_numpy()), dtype=object)  # series share their times' strings
    values, spans = frame["value"].to_numpy(), spans_by_id(frame)
    instances: list[dict[str, Any]] = [
        {"id": key, "time": times[codes[rows]].tolist(), "values": _cells(values[rows])} for key, rows in spans.items()
    ]
    ahead = {} if future is None else spans_by_id(future)
    for name, kind in roles.covariates if roles else ():
        column = frame[COVARIATE + name].to_numpy()
        later = column[:0] if future is None else future[COVARIATE + name].to_numpy()
        for instance, (key, rows) in zip(instances, spans.items(), strict=True):
            cells = _cells(column[rows]) + (_cells(later[ahead[key]]) if kind == "known" and key in ahead else [])
            instance.setdefault("covariates", {})[name] = cells[0] if kind == "static" else cells
    return instances


class PlannedSeries(dict[str, Any]):
    """The instance of a series for which a table has only future rows. A model that cannot forecast it skips it."""


def new_instances(frame: pd.DataFrame, roles: Roles, future: pd.DataFrame | None) -> list[dict[str, Any]]:
    """The series that have rows only in the `future`, if static covariates say which others they are like."""
    if future is None or not roles.static_covariates:
        return []
    new = taken(future, ~future["id"].isin(frame["id"].unique()).to_numpy())
    return [PlannedSeries(instance, values=[]) for instance in series_instances(new, roles)] if len(new) else []


def _cells(column: np.ndarray) -> list[Any]:
    return list(np.where(pd.isna(column), np.array(None), column).tolist())


def whole_series(file: DataFile, trained: Roles, diagnostics: Diagnostics) -> Iterator[list[object]] | None:
    """Forecast instances in the order of their first rows. None for a single series, which cannot be divided."""
    tables = partial(file.tables, frozenset(), diagnostics)
    first = next(tables())
    options = file.options.under(trained, first.columns)
    ids = options.id
    if ids is None:
        sample = read_table(first, options, "forecast")
        ids, names = sample.roles.id, [str(name) for name in sample.frame["id"].unique()]
    if ids is not None:
        groups = _gathered(_by_rows(tables, headers.resolve_all(ids, first.columns, "--id")))
        return _instances(groups, options.model_copy(update={"id": ids}), diagnostics)
    if len(names) > 1 and set(names) <= set(first.columns):
        # A series that starts late has no value in the first chunk.
        late = [] if options.target else [name for name in first.columns if not first.text(name).any()]
        names = [name for name in first.columns if name in {*names, *late} - set(dict(options.covariates))]
        shared = [*headers.resolve_all(sample.roles.time, first.columns, "--time")] if sample.roles.time else []
        shared += [headers.resolve(name, first.columns, "the covariates") for name, _ in options.covariates]
        groups = _gathered(_by_columns(tables, names, shared))
        return _instances(groups, options.model_copy(update={"time": sample.roles.time}), diagnostics, names)
    return _instances(tables(), options, diagnostics) if len(names) == len(first) else None  # a series in each row


def _by_rows(tables: _Tables, ids: list[str]) -> Iterator[tuple[int, Table]]:
    """Each chunk divided among groups of consecutive series."""

    def series_in(table: Table) -> tuple[np.ndarray, list[str]]:
        names = table.joined(ids, "/")
        return names.codes, list(map(folded, names.categories))  # spellings of one id must share a group to be merged

    sizes: dict[str, float] = defaultdict(float)  # in chunks
    for table in tables():
        codes, names = series_in(table)
        for name, count in zip(names, np.bincount(codes), strict=True):
            sizes[name] += count / len(table)
    starts = accumulate(sizes.values(), initial=0.0)
    groups = {name: int(start // _CHUNKS_IN_A_GROUP) for name, start in zip(sizes, starts, strict=False)}
    for table in tables():
        codes, names = series_in(table)
        owners = np.array([groups[name] for name in names])[codes]
        yield from ((int(group), table.where(owners == group)) for group in np.unique(owners))


def _by_columns(tables: _Tables, names: list[str], shared: list[str]) -> Iterator[tuple[int, Table]]:
    """Each chunk of a wide table divided among groups of its series, which all get the `shared` columns."""
    width = max(len(names) * _CHUNKS_IN_A_GROUP // sum(1 for _ in tables()), 1)
    for table in tables():
        for start in range(0, len(names), width):
            yield start, replace(table, cells=table.cells[[*shared, *names[start : start + width]]])


def _gathered(pieces: Iterable[tuple[int, Table]]) -> Iterator[Table]:
    """Each group's pieces as one table, lowest group first. They lie all over the file, so they wait on disk."""
    with tempfile.TemporaryDirectory() as scratch:
        counts: dict[int, int] = defaultdict(int)
        for group, piece in pieces:
            with Path(scratch, str(group)).open("ab") as file:
                pickle.dump(piece, file)
            counts[group] += 1
        for group, count in sorted(counts.items()):
            with Path(scratch, str(group)).open("rb") as stored:
                tables: list[Table] = [pickle.load(stored) for _ in range(count)]
            cells = pd.concat([table.cells for table in tables], ignore_index=True)
            if len({tuple(table.cells.dtypes) for table in tables}) > 1:
                cells = typed_table(cells).cells
            yield replace(tables[0], cells=cells, lines=np.concatenate([table.lines for table in tables]))


def _instances(
    tables: Iterable[Table], options: ReadOptions, diagnostics: Diagnostics, columns: list[str] | None = None
) -> Iterator[list[object]]:
    """The instances of each table. Datasets are spooled to disk, since only the whole file shows where history ends."""
    with tempfile.TemporaryFile() as spool:
        ends, latest = [], []
        for dataset in _datasets(tables, options, diagnostics, columns):
            rows = dataset.frame if dataset.future is None else grouped(stacked([dataset.frame, dataset.future]))
            ends.append(series_ends(rows))
            latest.append(dataset.frame["time"].to_numpy().max())
            pickle.dump((rows, dataset.roles), spool)
        if not ends:
            return
        if len({time.dtype for time in latest}) > 1:
            raise InputError("Some series have dates and others step numbers. Use one kind.")
        last_times = history_ends(pd.concat(ends), max(latest))
        spool.seek(0)
        for start, own in zip(accumulate(map(len, ends), initial=0), ends, strict=False):
            rows, roles = pickle.load(spool)
            frame, future = cut_future(rows, last_times.iloc[start : start + len(own)])
            yield [*series_instances(frame, roles, future), *new_instances(frame, roles, future)]


def _datasets(
    tables: Iterable[Table], options: ReadOptions, diagnostics: Diagnostics, columns: list[str] | None
) -> Iterator[Dataset]:
    """`columns` are the series of a wide table. Roles that the first table leaves to a guess are kept for the rest."""
    for table in tables:
        if columns is not None:
            if not (filled := [name for name in table.columns if name in columns and table.text(name).any()]):
                continue
            options = options.model_copy(update={"target": ",".join(filled)})
        dataset = read_table(table, options, "forecast")
        options = options.model_copy(update=dataset.roles.model_dump(exclude_none=True))
        warn_of(replace(dataset, warnings=[*diagnostics.warnings, *dataset.warnings]))
        diagnostics.warnings.clear()
        yield dataset
