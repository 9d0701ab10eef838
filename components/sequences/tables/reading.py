"""Gather a table's cells into sequences, once its columns have their roles."""

import json
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed, quoted
from seqarena.components.data.columns.times import read_times
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import ARROW_TEXT, Diagnostics, Table
from seqarena.components.data.times.dates import is_clock, is_date
from seqarena.components.data.values.numbers import is_number, read_numbers
from seqarena.components.evaluation.counts import Floats, Ints
from seqarena.components.sequences.tables.columns import Columns, sequence_numbers
from seqarena.components.sequences.values import as_array, blanked, checked

_JITTER = 0.25  # of a step
_REGULAR = 0.7  # if fewer of a sequence's intervals are one step, its times are irregular and have no gaps
_DAY = 86_400.0
_PLAINLY_LONGER = 4  # inner lists that are so many times the outer one's length are channels


class Sequences(NamedTuple):
    """A table's sequences, in order of first appearance."""

    values: list[Floats]
    """Each is [steps, channels], with NaN in its gaps. One with no value at all has no steps."""
    ids: list[str] | None
    owners: Ints
    """The sequence of each row of the table."""
    lines: Ints
    """The first line of each sequence."""

    def name(self, index: int) -> str:
        """What a message calls one of them, after "the"."""
        return f"sequence {quoted(self.ids[index])}" if self.ids else f"sequence on line {self.lines[index]}"


def read_sequences(table: Table, columns: Columns, options: ReadOptions, diagnostics: Diagnostics) -> Sequences:
    """The sequences in `table`. Raises `InputError`, naming the first that is malformed or over a limit."""
    is_long = columns.shape == "long"
    owners = sequence_numbers(table, columns.ids) if is_long else np.arange(len(table))
    first = np.unique(owners, return_index=True)[1]
    ids = np.asarray(table.joined(columns.ids, "/"))[first].tolist() if columns.ids else None
    if is_long and ids and "" in ids:
        lines = table.lines[owners == ids.index("")]
        raise InputError(
            f"Every row needs the id of its sequence, and '{columns.ids[0]}' is empty on {at_lines(lines)}."
        )
    found = Sequences([], ids, owners, table.lines[first])
    if is_long:
        arrays = _from_steps(table, columns, found, options, diagnostics)
    elif columns.shape == "wide":
        channels = [_number_block(table, own, options, diagnostics) for own in columns.channels.values()]
        arrays = list(np.stack(channels, axis=-1))
    else:
        arrays = _from_lists(table, list(columns.channels), found, diagnostics)
    for index, values in enumerate(arrays):
        try:
            found.values.append(checked(blanked(values, options.missing)))
        except InputError as error:
            raise InputError(f"The {found.name(index)}: {error}") from None
    if gaps := [index for index, values in enumerate(found.values) if np.isnan(values).any()]:
        diagnostics.warnings.append(
            f"Interpolated the missing values of {counted(len(gaps), 'sequence')}, such as the {found.name(gaps[0])}."
        )
    return found


def one_for_each(table: Table, column: str, cells: pd.Series, found: Sequences, noun: str) -> pd.Series:
    """Each sequence's value among its rows' `cells`, in which a null is a blank. Refuses a sequence that has two."""
    each = cells.groupby(found.owners).first()
    differs = cells.notna().to_numpy() & (cells.to_numpy() != each.to_numpy()[found.owners])
    if differs.any():
        second = int(differs.argmax())
        index, others = found.owners[second], len(np.unique(found.owners[differs])) - 1
        first = int(((found.owners == index) & cells.notna().to_numpy()).argmax())
        rows = [first, second]
        raise InputError(
            f"The {found.name(index)} has two {noun}s in '{column}': see "
            f"{at_lines(table.lines[rows], table.text(column)[rows])}.{f' So have {others:,} more.' if others else ''} "
            f"A sequence takes one {noun}. Correct it, or name the columns that tell sequences apart with --id."
        )
    return each.reset_index(drop=True)


def _numbers(table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics) -> Floats:
    cells = table.cells[column]
    if options.missing and cells.dtype.kind not in "iuf":
        table = replace(table, cells=table.cells.assign(**{column: cells.mask(cells.isin(options.missing), "")}))
    return read_numbers(table, column, options.decimal, diagnostics, "--channels")


def _number_block(table: Table, names: list[str], options: ReadOptions, diagnostics: Diagnostics) -> Floats:
    """[rows, columns]. They are read as one column, so that one decimal mark holds for all and a fault is told once."""
    if all(table.cells[name].dtype.kind in "iuf" for name in names):
        return np.asarray(table.cells[names], dtype=np.float64)
    title = f"{names[0]} to {names[-1]}"
    cells = pd.concat([table.strings(name) for name in names], ignore_index=True).astype(ARROW_TEXT)
    stacked = Table(pd.DataFrame({title: cells}), np.tile(table.lines, len(names)), table.delimiter)
    return _numbers(stacked, title, options, diagnostics).reshape(len(names), -1).T


def _from_steps(
    table: Table, columns: Columns, found: Sequences, options: ReadOptions, diagnostics: Diagnostics
) -> list[Floats]:
    values = np.column_stack([_numbers(table, name, options, diagnostics) for name in columns.channels])
    if not columns.time:
        order = np.argsort(found.owners, kind="stable")
        return np.split(values[order], np.cumsum(np.bincount(found.owners))[:-1])
    times, are_moments = _times(table, columns.time, options, diagnostics)
    order = np.lexsort((times, found.owners))
    repeats = np.append(False, (np.diff(times[order]) == 0) & (np.diff(found.owners[order]) == 0))
    if repeats.any():
        again, before = order[repeats], order[np.flatnonzero(repeats) - 1]
        same = ((values[again] == values[before]) | (np.isnan(values[again]) & np.isnan(values[before]))).all(axis=1)
        if same.all():
            diagnostics.set_aside(table.lines[again], "that repeat a step")
            order = order[~repeats]
        else:
            second = int(again[~same][0])
            where = at_lines(table.lines[[int(before[~same][0]), second]])
            problem = f"The {found.name(found.owners[second])} has the same '{','.join(columns.time)}' on {where}"
            # A clock may be coarser than the sensor, but then the rows of one time follow each other.
            if not are_moments or (again - before > 1).any():
                raise InputError(
                    f"{problem}. Name all the columns that tell sequences apart with --id, joined by commas, "
                    "and give each channel a column of its own."
                )
            diagnostics.warnings.append(f"{problem}. Such rows stay in the file's order.")
    ends = np.cumsum(np.bincount(found.owners[order]))[:-1]
    return [_with_gaps(values[rows], times[rows], are_moments) for rows in np.split(order, ends)]


def _times(table: Table, names: list[str], options: ReadOptions, diagnostics: Diagnostics) -> tuple[Floats, bool]:
    """Each row's time as a number, and whether that counts seconds on a clock or a calendar."""
    sample = [cell for cell in table.where(np.arange(len(table)) < 100).text(names[0]) if cell]
    is_plain = len(names) == 1 and not options.date_format and bool(sample)
    are_dates = all(re.fullmatch(r"(19|20)\d{6}", cell) and is_date(cell) for cell in sample)
    if is_plain and not are_dates and sum(map(is_number, sample)) > len(sample) / 2:
        times, are_moments = read_numbers(table, names[0], options.decimal, diagnostics, "--time"), False
    elif is_plain and all(map(is_clock, sample)):
        cells = table.text(names[0]).str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
        times, are_moments = np.asarray(pd.to_timedelta(cells, errors="coerce").dt.total_seconds()), True
    else:
        read, readable = read_times(table, names, options.date_format, diagnostics)
        are_moments = read.dtype.kind == "M"
        times = np.where(readable, read.view(np.int64) / (1e9 if are_moments else 1), np.nan)
    if (bad := ~np.isfinite(times)).any():
        raise InputError(
            f"Cannot read the times in '{','.join(names)}' on {at_lines(table.lines[bad], table.text(names[0])[bad])}. "
            "Choose another column with --time, or say how they are written with --date-format."
        )
    return times, are_moments


def _with_gaps(values: Floats, times: Floats, are_moments: bool) -> Floats:
    """Put NaN where a regular sequence has no row for a step. Irregular times only give the order."""
    intervals = np.diff(times)
    if len(intervals) < 2 or not 0 < intervals.min() < intervals.max() / (2 - _JITTER):
        return values
    if are_moments and (intervals % _DAY == 0).all():
        days = (times // _DAY).astype(np.int64).astype("datetime64[D]")
        if np.is_busday(days).all():  # then a weekend is no gap
            intervals = np.busday_count(days[:-1], days[1:]).astype(np.float64)
    steps = intervals / np.median(intervals)
    whole = np.rint(steps)
    is_regular = np.abs(steps - whole).max() <= _JITTER and whole.min() >= 1 and (whole == 1).mean() >= _REGULAR
    if not is_regular or whole.sum() > 2 * len(values):
        return values
    filled = np.full((int(whole.sum()) + 1, values.shape[1]), np.nan)
    filled[np.append(0, whole.cumsum()).astype(np.int64)] = values
    return filled


def _from_lists(table: Table, names: list[str], found: Sequences, diagnostics: Diagnostics) -> list[Floats]:
    arrays = []
    for index, cells in enumerate(zip(*(table.cells[name] for name in names), strict=True)):
        try:
            parts = [as_array(_parsed(cell) if isinstance(cell, str) else cell) for cell in cells]
            if len({len(part) for part in parts}) > 1:
                raise InputError(f"The lists in {listed(names)} must be equally long.")
        except InputError as error:
            raise InputError(f"The {found.name(index)}: {error}") from None
        arrays.append(np.concatenate(parts, axis=1))
    outer, inner = ({one.shape[axis] for one in arrays if one.size} for axis in (0, 1))
    if len(names) == len(outer) == 1 and (len(inner) > 1 or min(inner) > _PLAINLY_LONGER * min(outer)):
        diagnostics.notes.append(f"Took each inner list of '{names[0]}' as a channel, and not as a step.")
        return [one.T if one.size else np.zeros((0, min(outer))) for one in arrays]
    if len(inner) > 1:
        width = next(one.shape[1] for one in arrays if one.size)
        index = next(index for index, one in enumerate(arrays) if one.size and one.shape[1] != width)
        raise InputError(
            f"The {found.name(index)} has {counted(arrays[index].shape[1], 'channel')}, and the first {width}."
        )
    return [one if one.size else np.zeros((0, 1)) for one in arrays]


def _parsed(cell: str) -> object:
    """A list as JSON, Python or NumPy writes it into a cell."""
    text = re.sub(r"(?i)\b(nan|none)\b", "null", cell or "[]")
    text = re.sub(r"(?<=[\d.l\]])\s+(?=[-\dn\[])", ",", text)
    try:
        return json.loads(re.sub(r"(?<=\d)\.(?!\d)", ".0", text))
    except (ValueError, RecursionError):
        raise InputError(f"{quoted(cell)} is not a list of numbers.") from None
