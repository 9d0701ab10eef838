"""The canonical table of the `forecast` task, from a long table, a wide one, or one with a series in each row."""

import numpy as np
import pandas as pd

from seqarena.components.data import headers
from seqarena.components.data.calendar import format_times
from seqarena.components.data.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.dates import month_number
from seqarena.components.data.frequency import regularise
from seqarena.components.data.numbers import read_numbers
from seqarena.components.data.series_roles import guess_ids, guess_targets, guess_time, time_headers
from seqarena.components.data.spellings import series_names
from seqarena.components.data.survey import Survey
from seqarena.components.data.table import Remarks, Table, counted, listed, places, quoted, too_many, typed_table
from seqarena.components.data.times import read_times
from seqarena.components.errors import InputError


def read_series(table: Table, survey: Survey, options: ReadOptions, remarks: Remarks) -> Dataset:
    columns = table.columns
    if (melted := _one_row_per_point(table, survey, options, remarks)) is not None:
        table, survey = melted, Survey(melted)
        options = options.model_copy(
            update={"id": "id", "time": "time" if "time" in survey else None, "target": "value"}
        )
    time, ids, targets = (
        headers.resolve_all(names, table.columns, flag) if names else []
        for names, flag in ((options.time, "--time"), (options.id, "--id"), (options.target, "--target"))
    )
    if twice := next((name for name in time + ids if (time + ids + targets).count(name) > 1), None):
        raise InputError(f"The column '{twice}' is given for more than one of --time, --id and --target.")
    time = time or guess_time(survey, ids + targets)
    times = None
    if time:
        table, times = _timed_rows(table, time, options.date_format, remarks)
    ids = ids or guess_ids(table, survey, times, time, targets)
    targets = targets or guess_targets(survey, time + ids, long=bool(ids))
    if melted is None:
        _say_roles(options, time, ids, targets, survey, remarks)
    frame = _sorted(_long(table, times, ids, targets, options.decimal, remarks), remarks)
    _refuse_repeats(frame, ids, len(targets))
    frame, frequency = regularise(frame, remarks)
    # A wide table's series are guessed afresh in each file, so that a test file may hold fewer of them.
    target = ",".join(targets) if options.target or len(targets) == 1 else None
    roles = Roles(target=target, time=",".join(time) or None, id=",".join(ids) or None) if melted is None else Roles()
    return Dataset("forecast", frame, roles, columns, len(table), frequency, remarks.notes, remarks.warnings)


def _one_row_per_point(table: Table, survey: Survey, options: ReadOptions, remarks: Remarks) -> Table | None:
    """The table unfolded, if each of its rows is a whole series: in lists, or under headers that are times."""
    lists = survey.of_kind("list")
    values = headers.called(lists, headers.VALUE)
    steps = [] if options.time or options.target else time_headers(survey)
    if not values and not steps:
        return None
    if steps and month_number(steps[0]) and (year := headers.called(survey, headers.YEAR)):
        remarks.notes.append(f"Each row is a '{year}' and the headers are its months, so they make one series.")
        times = pd.concat([f"{month} " + table.text(year) for month in steps])
        cells = pd.concat([table.text(month) for month in steps])
        points = pd.DataFrame({"id": "value", "time": times.to_numpy(), "value": cells.to_numpy()})
        return typed_table(points, np.tile(table.lines, len(steps)))
    labels = [name for name in survey.of_kind("word", "prose", "number") if name not in steps]
    name = headers.called(labels, headers.SERIES) or max(labels, key=lambda n: survey[n].distinct, default=None)
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else [name] if name else []
    rows = pd.DataFrame({"id": _names(table, ids) if ids else table.lines.astype(str), "line": table.lines})
    if values:
        rows["value"] = table.cells[values]
        if time := headers.called(lists, headers.TIME):
            rows["time"] = table.cells[time]
            if (uneven := rows["time"].map(len) != rows["value"].map(len)).any():
                raise InputError(f"'{time}' and '{values}' differ in length on {places(table.lines[uneven])}.")
        rows = rows.explode(["value", "time"] if time else "value", ignore_index=True)
    else:
        remarks.notes.append(
            f"The headers are times, so each row is a series{f', named by {listed(ids)}' if ids else ''}."
        )
        points = pd.concat([rows, *(table.text(step).rename(step) for step in steps)], axis="columns")
        rows = points.melt(["id", "line"], var_name="time", value_name="value")
        if all(map(str.isdecimal, steps)):
            rows["time"] += "-01"
    return typed_table(rows.drop(columns="line"), rows["line"].to_numpy())


def _timed_rows(table: Table, time: list[str], form: str | None, remarks: Remarks) -> tuple[Table, np.ndarray]:
    times, readable = read_times(table, time, form, remarks)
    if readable.all():
        return table, times
    bad = table.where(~readable)
    where = places(bad.lines, bad.text(time[0]))
    if too_many(len(bad), len(table)):
        raise InputError(
            f"Cannot read the times in '{','.join(time)}' on {where}. "
            "Choose another column with --time, or say how they are written, as in --date-format %d/%m/%Y."
        )
    remarks.warnings.append(f"Set aside {counted(len(bad), 'row')} with no readable time: {where}.")
    return table.where(readable), times[readable]


def _say_roles(
    options: ReadOptions, time: list[str], ids: list[str], targets: list[str], survey: Survey, remarks: Remarks
) -> None:
    if not time:
        remarks.warnings.append(
            "Found no column of times, so the rows are steps in the file's order; --time names one."
        )
    elif not options.time:
        remarks.notes.append(f"Took the time from {listed(time)}; --time changes that.")
    if ids and not options.id:
        remarks.notes.append(f"Told the series apart by {listed(ids)}; --id changes that.")
    if not options.target:
        if len(targets) > 1:
            remarks.notes.append(f"Took each of {listed(targets)} as a series; --target chooses among them.")
        else:
            others = [name for name in survey.of_kind("number") if name not in time + ids + targets]
            rather = f" rather than {listed(others)}" if others else ""
            remarks.notes.append(f"Took the values from {listed(targets)}{rather}; --target changes that.")


def _names(table: Table, ids: list[str]) -> pd.Series:
    first, *rest = (table.text(name) for name in ids)
    return first.str.cat(rest, sep="/") if rest else first


def _long(
    table: Table, times: np.ndarray | None, ids: list[str], targets: list[str], decimal: str | None, remarks: Remarks
) -> pd.DataFrame:
    names = series_names(_names(table, ids), remarks) if ids else None
    if names is not None and (blank := (names == "").to_numpy()).any():
        raise InputError(f"The series' name, {listed(ids)}, is empty on {places(table.lines[blank])}. Fill it in.")
    if times is None:
        times = np.arange(1, len(table) + 1) if names is None else names.groupby(names).cumcount().to_numpy() + 1
    said = Remarks(warnings=remarks.warnings)
    values = [read_numbers(table, target, decimal, said) for target in targets]
    remarks.notes += said.notes[:1]  # the columns of a wide table are written alike
    if all(np.isnan(column).all() for column in values):
        raise InputError(f"The column {listed(targets)} has no values. Choose another with --target.")
    if names is None:
        series = np.repeat(np.array(targets, dtype=object), len(table))
    else:
        series = np.concatenate([names + f"/{target}" for target in targets]) if len(targets) > 1 else names.to_numpy()
    return pd.DataFrame(
        {
            "id": series,
            "time": np.tile(times, len(targets)),
            "value": np.concatenate(values),
            "line": np.tile(table.lines, len(targets)),
        }
    )


def _sorted(frame: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    series = pd.factorize(frame["id"])[0]
    order = np.lexsort((frame["time"].to_numpy(), series))
    backwards = (np.diff(order) < 0)[np.diff(series[order]) == 0]
    if backwards.any():
        how = "newest first" if backwards.all() else "not in order of time"
        remarks.notes.append(f"The rows are {how}, so they were sorted.")
    return frame.iloc[order].reset_index(drop=True)


def _refuse_repeats(frame: pd.DataFrame, ids: list[str], targets: int) -> None:
    names, times = frame["id"].to_numpy(), frame["time"].to_numpy()
    repeats = np.flatnonzero((times[1:] == times[:-1]) & (names[1:] == names[:-1]))
    if len(repeats) == 0:
        return
    row = repeats[0]
    lines = frame["line"].to_numpy()[(times == times[row]) & (names == names[row])]
    when = format_times(times[row : row + 1])[0]
    problem = f"The time {when} is repeated{f' in the series {quoted(names[row])}' if ids else ''}, on {places(lines)}"
    if (more := len(repeats) // targets - len(lines) + 1) > 0:
        problem += f", and so are the times of {counted(more, 'more row')}"
    cure = "name the columns that tell them apart with --id; otherwise keep one row for each time."
    if isinstance(when, str) and when[10:13] in ("T01", "T02", "T03"):
        cure += " If the clocks went back, write the times in UTC or with their offsets."
    raise InputError(f"{problem}. If the rows belong to different series, {cure}")
