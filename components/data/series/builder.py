"""The canonical table of the `forecast` task, from a long table, a wide one, or one with a series in each row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.data import headers
from seqarena.components.data.calendar import format_times
from seqarena.components.data.canonical import coded_words, taken
from seqarena.components.data.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.series.covariates import (
    Named,
    find_covariates,
    read_covariate,
    refuse_other_roles,
    split_future,
    spread_static,
)
from seqarena.components.data.series.frequency import regularise
from seqarena.components.data.series.roles import guess_ids, guess_targets, guess_time
from seqarena.components.data.series.unfolding import unfold
from seqarena.components.data.survey import Survey
from seqarena.components.data.table import Remarks, Table, too_many
from seqarena.components.data.values.numbers import read_numbers
from seqarena.components.data.values.spellings import series_names
from seqarena.components.data.values.times import read_times
from seqarena.components.data.values.zones import unfold_repeats
from seqarena.components.errors import InputError
from seqarena.components.phrases import at_lines, counted, listed, quoted


def read_series(table: Table, survey: Survey, options: ReadOptions, remarks: Remarks) -> Dataset:
    columns, covariates = table.columns, find_covariates(options, table.columns)
    unfolded = unfold(table, survey.without([named.header for named in covariates]), options, covariates, remarks)
    if unfolded is not None:
        table, survey = replace(unfolded, delimiter=table.delimiter), Survey(unfolded)
        covariates = [named._replace(header=named.column) for named in covariates]
        options = options.model_copy(
            update={"id": "id", "time": "time" if "time" in survey else None, "target": "value"}
        )
    time, ids, targets = (
        headers.resolve_all(names, table.columns, flag) if names else []
        for names, flag in ((options.time, "--time"), (options.id, "--id"), (options.target, "--target"))
    )
    if twice := next((name for name in time + ids if (time + ids + targets).count(name) > 1), None):
        raise InputError(f"The column '{twice}' is given for more than one of --time, --id and --target.")
    refuse_other_roles(covariates, time, ids, targets)
    static = [named.header for named in covariates if named.kind == "static"]
    timeless = survey.without([named.header for named in covariates if named.kind != "static"])
    free = timeless.without(static)
    time = time or guess_time(free, ids + targets)
    times = None
    if time:
        table, times = _timed_rows(table, time, options, remarks)
    ids = ids or guess_ids(table, timeless, times, time, targets, static)
    targets = targets or _guess_targets(free, time + ids, covariates, long=bool(ids))
    if unfolded is None:
        _say_roles(options, time, ids, targets, free, remarks)
    frame = _long(table, times, ids, targets, options.decimal, remarks)
    for named in covariates:
        cells = read_covariate(table, survey, named, options.decimal, remarks)
        # The series of a wide table share its covariates.
        frame[named.column] = cells if len(targets) == 1 else cells[np.tile(np.arange(len(table)), len(targets))]
    if options.timezone and frame["time"].dtype.kind == "M":
        unfold_repeats(frame, options.timezone)
    frame = _without_empty_twins(_sorted(frame, remarks), covariates, remarks)
    _refuse_repeats(frame, ids, len(targets))
    frame, frequency = regularise(frame, remarks)
    for named in covariates:
        if named.kind == "static":
            spread_static(frame, named.name)
    frame, future = split_future(frame, covariates, remarks)
    # A wide table's series are guessed afresh in each file, so that a test file may hold fewer of them.
    target = ",".join(targets) if options.target or len(targets) == 1 else None
    used = {"target": target, "time": ",".join(time) or None, "id": ",".join(ids) or None} if unfolded is None else {}
    kinds = {f"{one.kind}_covariates": [n.name for n in covariates if n.kind == one.kind] for one in covariates}
    roles = Roles.model_validate({**used, **kinds})
    return Dataset("forecast", frame, roles, columns, len(table), frequency, remarks.notes, remarks.warnings, future)


def _guess_targets(free: Survey, taken: list[str], covariates: list[Named], *, long: bool) -> list[str]:
    if covariates and not [name for name in free.of_kind("number") if name not in taken]:
        raise InputError(
            f"No column of numbers is left to forecast beside the covariates {listed([n.name for n in covariates])}. "
            "The target cannot be a covariate; name it with --target."
        )
    return guess_targets(free, taken, long=long)


def _timed_rows(table: Table, time: list[str], options: ReadOptions, remarks: Remarks) -> tuple[Table, np.ndarray]:
    times, readable = read_times(table, time, options.date_format, remarks, options.timezone)
    if readable.all():
        return table, times
    bad = table.where(~readable)
    where = at_lines(bad.lines, bad.text(time[0]))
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
    others = [name for name in survey.of_kind("number") if name not in time + ids + targets]
    if not options.target:
        if len(targets) > 1:
            remarks.notes.append(f"Took each of {listed(targets)} as a series; --target chooses among them.")
        else:
            rather = f" rather than {listed(others)}" if others else ""
            remarks.notes.append(f"Took the values from {listed(targets)}{rather}; --target changes that.")
    if unused := [name for name in others if not survey[name].is_bookkeeping]:
        remarks.notes.append(
            f"Left {listed(unused)} unused; --known-covariates, --past-covariates and --static-covariates "
            "give such columns to the models."
        )


def _long(
    table: Table, times: np.ndarray | None, ids: list[str], targets: list[str], decimal: str | None, remarks: Remarks
) -> pd.DataFrame:
    names = series_names(table.joined(ids, "/"), remarks, times) if ids else None
    if names is not None and (blank := names.isna()).any():
        raise InputError(f"The series' name, {listed(ids)}, is empty on {at_lines(table.lines[blank])}. Fill it in.")
    if times is None:
        codes = pd.Series(np.zeros(len(table), np.int8) if names is None else names.codes)
        times = codes.groupby(codes).cumcount().to_numpy() + 1
    said = Remarks(warnings=remarks.warnings)
    values = [read_numbers(table, target, decimal, said) for target in targets]
    remarks.notes += said.notes[:1]  # the columns of a wide table are written alike
    if all(np.isnan(column).all() for column in values):
        raise InputError(f"The column {listed(targets)} has no values. Choose another with --target.")
    if names is None:
        series = coded_words(np.repeat(np.arange(len(targets)), len(table)), targets)
    elif len(targets) == 1:
        return pd.DataFrame({"id": names, "time": times, "value": values[0], "line": table.lines}, copy=False)
    else:
        offsets = len(names.categories) * np.arange(len(targets))
        words = [f"{name}/{target}" for target in targets for name in names.categories]
        series = coded_words((offsets[:, None] + names.codes).ravel(), words)
    return pd.DataFrame(
        {
            "id": series,
            "time": np.tile(times, len(targets)),
            "value": np.concatenate(values),
            "line": np.tile(table.lines, len(targets)),
        },
        copy=False,
    )


def _sorted(frame: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    series, times = pd.factorize(frame["id"])[0], frame["time"].to_numpy()
    if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] >= times[:-1]))).all():
        return frame
    order = np.lexsort((times, series))
    backwards = (np.diff(order) < 0)[np.diff(series[order]) == 0]
    if backwards.any():
        how = "newest first" if backwards.all() else "not in order of time"
        remarks.notes.append(f"The rows are {how}, so they were sorted.")
    return taken(frame, order)


def _repeats(frame: pd.DataFrame) -> np.ndarray:
    """The rows of a sorted table whose series and time are those of the next."""
    names, times = frame["id"].array.codes, frame["time"].to_numpy()
    return np.flatnonzero((times[1:] == times[:-1]) & (names[1:] == names[:-1]))


def _without_empty_twins(frame: pd.DataFrame, covariates: list[Named], remarks: Remarks) -> pd.DataFrame:
    """A price history has a further row, with no prices, on the day of a dividend or a split."""
    repeats, empty = _repeats(frame), frame["value"].isna().to_numpy()
    if covariates or len(repeats) == 0 or not (empty[repeats] != empty[repeats + 1]).all():
        return frame
    twins = np.unique(repeats + empty[repeats + 1])
    if too_many(len(twins), len(frame)):
        return frame
    lines = np.unique(frame["line"].to_numpy()[twins])
    remarks.warnings.append(
        f"Set aside {counted(len(lines), 'row')} with no value, for a time that another row has: {at_lines(lines)}."
    )
    return taken(frame, np.delete(np.arange(len(frame)), twins))


def _refuse_repeats(frame: pd.DataFrame, ids: list[str], targets: int) -> None:
    names, times, repeats = frame["id"].array.codes, frame["time"].to_numpy(), _repeats(frame)
    if len(repeats) == 0:
        return
    row = repeats[0]
    lines = frame["line"].to_numpy()[(times == times[row]) & (names == names[row])]
    when = format_times(times[row : row + 1])[0]
    name = quoted(frame["id"].iloc[row])
    problem = f"The time {when} is repeated{f' in the series {name}' if ids else ''}, on {at_lines(lines)}"
    if (more := len(repeats) // targets - len(lines) + 1) > 0:
        problem += f", and so are the times of {counted(more, 'more row')}"
    cure = "name the columns that tell them apart with --id; otherwise keep one row for each time."
    if isinstance(when, str) and when[10:13] in ("T01", "T02", "T03"):
        cure += " If the clocks went back, name their zone, as in --timezone Europe/Berlin."
    raise InputError(f"{problem}. If the rows belong to different series, {cure}")
