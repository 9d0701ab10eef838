"""The canonical table of the `forecast` task, from a long table, a wide one, or one with a series in each row."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed
from seqarena.components.data.calendars.calendar import check_gaps, format_times, opening_times
from seqarena.components.data.calendars.opening_times import MINUTE
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.row_times import RowTimes
from seqarena.components.data.columns.series import guess_ids, guess_targets, guess_time
from seqarena.components.data.columns.times import shift_repeated_hour
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.canonical import WEIGHT, categorical_from_codes, taken
from seqarena.components.data.tables.dataset import NO_FREQUENCY, Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.numbers import read_numbers, refuse_mixed_signs
from seqarena.components.data.values.spellings import series_names
from seqarena.components.tasks.forecast.reading.aggregation import (
    aggregated,
    are_events,
    refuse_repeats,
    without_empty_repeats,
)
from seqarena.components.tasks.forecast.reading.calendars.frequency import Times
from seqarena.components.tasks.forecast.reading.calendars.gaps import AGGREGATE_HINT, regularise
from seqarena.components.tasks.forecast.reading.calendars.jitter import without_jitter
from seqarena.components.tasks.forecast.reading.covariates import (
    NamedCovariate,
    broadcast_static,
    find_covariates,
    find_weight,
    level_columns,
    read_covariate,
    read_weight,
    refuse_other_roles,
    split_future,
)
from seqarena.components.tasks.forecast.reading.missing_values import MissingValues
from seqarena.components.tasks.forecast.reading.series_rows import melted

_IDENTIFIER = re.compile(r"(?i:[\W_](id|no|number))$|[a-z](Id|ID|No)$")
_COUNT = "count"  # the series of a log that has no target, whose rows are counted


def read_series(table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
    columns, covariates = table.columns, find_covariates(options, table.columns)
    weight = find_weight(options, columns, covariates)
    carried = [*covariates, weight] if weight and weight not in covariates else covariates
    others = profile.without([named.header for named in carried])
    long = melted(table, others, options, carried, diagnostics.notes)
    if long is not None:
        table, profile = replace(long, delimiter=table.delimiter), ColumnProfile(long)
        covariates = [named._replace(header=named.column) for named in covariates]
        weight = weight and weight._replace(header=weight.column)
        options = options.model_copy(
            update={"id": "id", "time": "time" if "time" in profile else None, "target": "value"}
        )
    time, ids, targets = (
        headers.resolve_all(names, table.columns, flag) if names else []
        for names, flag in ((options.time, "--time"), (options.id, "--id"), (options.target, "--target"))
    )
    if twice := next((name for name in time + ids if (time + ids + targets).count(name) > 1), None):
        raise InputError(f"The column '{twice}' is given for more than one of --time, --id and --target.")
    refuse_other_roles(covariates, time, ids, targets)
    static = [named for named in covariates if named.kind == "static"]
    timeless = profile.without([named.header for named in covariates if named not in static])
    if weight and weight not in covariates:
        timeless = timeless.without([weight.header])
    free = timeless.without([named.header for named in static])
    time = time or guess_time(free, ids + targets)
    timed = RowTimes(table, time, options, diagnostics)
    table, times, options = timed.table, timed.times, _calendar_options(timed.options, timed.times)
    if not ids:
        guess = partial(guess_ids, table, timeless, time=time, targets=targets, static=[one.header for one in static])
        ids = _guess_ids(table, times, guess, is_log=bool(options.aggregate))
    if long is None and (levels := level_columns(options, columns, [*ids, *(one.header for one in static)])):
        covariates = find_covariates(_with_static(options, levels, diagnostics), columns)
        refuse_other_roles(covariates, time, ids, targets)
        static, free = [named for named in covariates if named.kind == "static"], free.without(levels)
    if not targets and options.aggregate != "count":
        try:
            targets = _guess_targets(free, time + ids, covariates, long=bool(ids or options.aggregate))
        except InputError as error:
            if options.aggregate or times is None or not are_events(times, table.combinations(ids)[0] if ids else 0):
                raise
            raise InputError(f"{error} {AGGREGATE_HINT}") from None
    if long is None:
        _report_guesses(options, time, ids, targets, free, diagnostics)
    missing = MissingValues(options, diagnostics)
    table = missing.blank_words(table, targets, covariates)
    frame = _long(table, times, ids, targets, options.decimal, diagnostics)
    id_parts = _id_parts(frame, table, ids) if long is None else {}
    for named in covariates:
        cells = read_covariate(table, profile, named, options.decimal, diagnostics)
        if isinstance(cells, np.ndarray):
            refuse_mixed_signs(table, named.header, frame["id"].array.codes[: len(table)])
        # The series of a wide table share its covariates.
        frame[named.column] = cells if len(targets) <= 1 else cells[np.tile(np.arange(len(table)), len(targets))]
    if weight:
        frame[WEIGHT] = read_weight(table, weight.header, weight.name, targets, options.decimal)
    pa.default_memory_pool().release_unused()  # the cells are parsed, and NumPy cannot reuse what Arrow has freed
    failed = missing.blank_numbers(frame, targets or [_COUNT], covariates)
    if missing.found:
        options = options.model_copy(update={"missing": (*(options.missing or ()), *missing.found)})
    if options.timezone and frame["time"].dtype.kind == "M":
        shift_repeated_hour(frame, options.timezone)
    frame = _sorted(frame, diagnostics)
    check_gaps(frame["time"].to_numpy())
    if options.frequency != NO_FREQUENCY:
        frame = _without_jitter(frame, diagnostics)
    if options.aggregate:
        frame = aggregated(broadcast_static(frame, [one.name for one in static]), options, diagnostics)
    if not covariates:
        frame = without_empty_repeats(frame, diagnostics)
    refuse_repeats(frame, ids, len(targets))
    frame, calendar = regularise(frame, options, diagnostics)
    frame, future = split_future(broadcast_static(frame, [one.name for one in static]), covariates, failed, diagnostics)
    # A wide table's series are guessed afresh in each file, so that a test file may hold fewer of them.
    target = ",".join(targets) if options.target or len(targets) == 1 else None
    used = {"target": target, "time": ",".join(time) or None, "id": ",".join(ids) or None} if long is None else {}
    kinds = {f"{one.kind}_covariates": [n.name for n in covariates if n.kind == one.kind] for one in covariates}
    # The frequency is remembered if a later file may be too short or too sparse to show it.
    is_needed = options.frequency or options.fill or options.aggregate or opening_times(calendar.frequency)
    frequency = calendar.frequency if is_needed and not calendar.own else None
    settled = {**used, **kinds, "frequency": frequency, "weight": options.weight}
    roles = Roles.model_validate(settled).remembering(options)
    dataset = replace(Dataset.of(table, frame, roles), columns=columns, future=future)
    return replace(dataset, frequency=calendar.frequency, own_frequencies=dict(calendar.own), id_parts=id_parts)


def _with_static(options: ReadOptions, names: list[str], diagnostics: Diagnostics) -> ReadOptions:
    diagnostics.notes.append(f"Took {listed(names)} as static covariates, since --hierarchy names them.")
    return options.model_copy(update={"static_covariates": (*(options.static_covariates or ()), *names)})


def _id_parts(frame: pd.DataFrame, table: Table, ids: list[str]) -> dict[str, list[str]]:
    """The id columns of the series whose ids have more slashes than divide those. `frame` is in the table's order."""
    if not ids or all(key.count("/") < len(ids) for key in frame["id"].cat.categories):
        return {}
    firsts = frame["id"].drop_duplicates()
    rows = {key: row % len(table) for row, key in firsts.items() if key.count("/") >= len(ids)}
    cells = [table.text(name).iloc[list(rows.values())] for name in ids]
    return {key: parts for key, *parts in zip(rows, *cells, strict=True)}


def _calendar_options(options: ReadOptions, times: np.ndarray | None) -> ReadOptions:
    """Refuse those that the rows cannot use. A step with no event has a sum and a count of zero."""
    if given := next((key for key in ("aggregate", "fill") if options.is_given(key)), None):
        if times is None:
            raise InputError(f"--{given} needs the rows' times, and there is no column of them. Name it with --time.")
        if options.frequency == NO_FREQUENCY and options.is_given("fill"):
            raise InputError("With --frequency none no time is absent, so --fill has nothing to do. Give only one.")
    is_dated = times is not None and times.dtype.kind == "M"
    if options.is_given("frequency") and options.frequency != NO_FREQUENCY and not is_dated:
        raise InputError(
            "--frequency needs dates, and the rows have only step numbers. Name a column of dates with --time, or "
            "give the steps in a cycle with --season."
        )
    if options.aggregate in ("sum", "count") and options.fill is None:
        return options.model_copy(update={"fill": "zero"})
    return options


def _guess_ids(table: Table, times: np.ndarray | None, guess: Callable[..., list[str]], *, is_log: bool) -> list[str]:
    """The times of a log repeat anyway, so it has ids only if they make it a table of nearly whole series."""
    ids = guess(times)
    if times is None or times.dtype.kind != "M":
        return ids
    if not ids and not is_log:
        # Series that are stamped at different minutes or weekdays share no time, but their header names them.
        named = guess(None)
        if named and _take_turns(table, named, times):
            return named
    if not ids and (seconds := times.view(np.int64) % MINUTE).any():
        # The series' stamps may differ by their jitter alone.
        nearest = times + (np.where(seconds < MINUTE // 2, 0, MINUTE) - seconds).astype("timedelta64[ns]")
        found = guess(nearest)
        return found if found and _are_whole_series(table, found, nearest) else []
    return ids if ids and (not is_log or _are_whole_series(table, ids, times)) else []


def _take_turns(table: Table, ids: list[str], times: np.ndarray) -> bool:
    """Whether each series is regular, with the rows of others between its own."""
    order = np.argsort(times)
    ticks = pd.Series(times[order].view(np.int64))
    gaps = ticks.groupby(table.combinations(ids)[0][order]).diff().dropna()
    step = gaps.median()
    return bool(step > 1.5 * ticks.diff().median() and gaps.between(0.9 * step, 1.1 * step).mean() >= 0.8)


def _are_whole_series(table: Table, ids: list[str], times: np.ndarray) -> bool:
    rows = pd.DataFrame({"series": table.combinations(ids)[0], "time": times})
    return not rows.duplicated().any() and len(rows) >= 0.8 * rows.nunique().prod()


def _without_jitter(frame: pd.DataFrame, diagnostics: Diagnostics) -> pd.DataFrame:
    times = Times.of(frame)
    if (rounded := without_jitter(*times)) is times.values:
        return frame
    row = np.abs(rounded - times.values).argmax()
    written, meant = (format_times(column[[row]])[0] for column in (times.values, rounded))
    diagnostics.notes.append(f"The times are a little off regular ones, so they were rounded: {written} to {meant}.")
    return frame.assign(time=rounded)


def _guess_targets(free: ColumnProfile, taken: list[str], covariates: list[NamedCovariate], *, long: bool) -> list[str]:
    numbers = [name for name in free.of_kind("number") if name not in taken]
    if covariates and not numbers:
        raise InputError(
            f"No column of numbers is left to forecast beside the covariates {listed([n.name for n in covariates])}. "
            "The target cannot be a covariate; name it with --target."
        )
    # An order's or a customer's number is no value.
    codes = [name for name in numbers if free[name].is_whole and _IDENTIFIER.search(name)]
    return guess_targets(free, taken + codes if long and codes != numbers else taken, long=long)


def _report_guesses(
    options: ReadOptions,
    time: list[str],
    ids: list[str],
    targets: list[str],
    profile: ColumnProfile,
    diagnostics: Diagnostics,
) -> None:
    if not time:
        diagnostics.warnings.append(
            "Found no column of times, so the rows are steps in the file's order; --time names one."
        )
    elif not options.time:
        diagnostics.notes.append(f"Took the time from {listed(time)}; --time changes that.")
    if ids and not options.id:
        diagnostics.notes.append(f"Told the series apart by {listed(ids)}; --id changes that.")
    others = [name for name in profile.of_kind("number") if name not in time + ids + targets]
    if options.aggregate and not ids:
        diagnostics.notes.append("Took all the rows as one series; --id names the columns that divide them.")
    if targets and not options.target:
        if len(targets) > 1:
            diagnostics.notes.append(f"Took each of {listed(targets)} as a series; --target chooses among them.")
        else:
            rather = f" rather than {listed(others)}" if others else ""
            diagnostics.notes.append(f"Took the values from {listed(targets)}{rather}; --target changes that.")
    if unused := [name for name in others if not profile[name].is_bookkeeping]:
        diagnostics.notes.append(
            f"Left {listed(unused)} unused; --known-covariates, --past-covariates and --static-covariates "
            "give such columns to the models."
        )


def _long(
    table: Table,
    times: np.ndarray | None,
    ids: list[str],
    targets: list[str],
    decimal: str | None,
    diagnostics: Diagnostics,
) -> pd.DataFrame:
    names = series_names(table.joined(ids, "/"), diagnostics, times) if ids else None
    if names is not None and (blank := names.isna()).any():
        raise InputError(f"The series' name, {listed(ids)}, is empty on {at_lines(table.lines[blank])}. Fill it in.")
    codes = np.zeros(len(table), np.int8) if names is None else names.codes
    if times is None:
        times = pd.Series(codes).groupby(codes).cumcount().to_numpy() + 1
    own = Diagnostics(warnings=diagnostics.warnings)
    values = [read_numbers(table, target, decimal, own) for target in targets] or [np.ones(len(table))]
    for target in targets:
        refuse_mixed_signs(table, target, codes)
    targets = targets or [_COUNT]
    diagnostics.notes += own.notes[:1]  # the columns of a wide table are written alike
    if all(np.isnan(column).all() for column in values):
        raise InputError(f"The column {listed(targets)} has no values. Choose another with --target.")
    if names is None:
        series = categorical_from_codes(np.repeat(np.arange(len(targets)), len(table)), targets)
    elif len(targets) == 1:
        return pd.DataFrame({"id": names, "time": times, "value": values[0], "line": table.lines}, copy=False)
    else:
        offsets = len(names.categories) * np.arange(len(targets))
        words = [f"{name}/{target}" for target in targets for name in names.categories]
        series = categorical_from_codes((offsets[:, None] + names.codes).ravel(), words)
    times, lines = np.tile(times, len(targets)), np.tile(table.lines, len(targets))
    return pd.DataFrame({"id": series, "time": times, "value": np.concatenate(values), "line": lines}, copy=False)


def _sorted(frame: pd.DataFrame, diagnostics: Diagnostics) -> pd.DataFrame:
    series, times = pd.factorize(frame["id"])[0], frame["time"].to_numpy()
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] >= times[:-1]))).all():
        return frame
    order = np.lexsort((times, series))
    backwards = (np.diff(order) < 0)[np.diff(series[order]) == 0]
    if backwards.any():
        how = "newest first" if backwards.all() else "not in order of time"
        diagnostics.notes.append(f"The rows are {how}, so they were sorted.")
    return taken(frame, order)
