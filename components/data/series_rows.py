"""Tables in which each row is a whole series, unfolded to a row for each point."""

import numpy as np
import pandas as pd

from seqarena.components.data import headers
from seqarena.components.data.covariates import Named, refuse_other_roles
from seqarena.components.data.dataset import ReadOptions
from seqarena.components.data.dates import month_number
from seqarena.components.data.series_roles import time_headers
from seqarena.components.data.survey import Survey
from seqarena.components.data.table import Remarks, Table, listed, places, typed_table
from seqarena.components.errors import InputError


def unfold(
    table: Table, survey: Survey, options: ReadOptions, covariates: list[Named], remarks: Remarks
) -> Table | None:
    """None unless the values are in lists, or under headers that are times. `survey` leaves out the covariates.

    The columns are `id`, `value`, perhaps `time`, and each covariate's canonical one.
    """
    lists = survey.of_kind("list")
    values = headers.called(lists, headers.VALUE)
    steps = [] if options.time or options.target else time_headers(survey)
    if not values and not steps:
        return None
    for named in covariates:
        if named.kind != "static" and not (values and table.holds_lists(named.header)):
            raise InputError(
                f"Each row holds many steps, and '{named.header}' has one value for them all. {named.flag} needs one "
                "for each step: give it to --static-covariates, or write a row for each time."
            )
    if steps and month_number(steps[0]) and (year := headers.called(survey, headers.YEAR)):
        remarks.notes.append(f"Each row is a '{year}' and the headers are its months, so they make one series.")
        times = pd.concat([f"{month} " + table.text(year) for month in steps])
        cells = pd.concat([table.text(month) for month in steps])
        points = pd.DataFrame({"id": "value", "time": times.to_numpy(), "value": cells.to_numpy()})
        static = {named.column: np.tile(table.text(named.header), len(steps)) for named in covariates}
        return typed_table(points.assign(**static), np.tile(table.lines, len(steps)))
    labels = [name for name in survey.of_kind("word", "prose", "number") if name not in steps]
    name = headers.called(labels, headers.SERIES) or max(labels, key=lambda n: survey[n].distinct, default=None)
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else [name] if name else []
    refuse_other_roles(covariates, [], ids, [])
    names = np.asarray(table.joined(ids, "/")) if ids else table.lines.astype(str)
    rows = pd.DataFrame({"id": names, "line": table.lines, **{n.column: table.cells[n.header] for n in covariates}})
    if values:
        rows = _exploded(rows, table, values, headers.called(lists, headers.TIME), covariates)
    else:
        remarks.notes.append(
            f"The headers are times, so each row is a series{f', named by {listed(ids)}' if ids else ''}."
        )
        points = pd.concat([rows, *(table.text(step).rename(step) for step in steps)], axis="columns")
        rows = points.melt(list(rows), var_name="time", value_name="value")
        if all(map(str.isdecimal, steps)):
            rows["time"] += "-01"
    return typed_table(rows.drop(columns="line"), rows["line"].to_numpy())


def _exploded(rows: pd.DataFrame, table: Table, values: str, time: str | None, covariates: list[Named]) -> pd.DataFrame:
    """A known covariate may go on past the values, as far as there are times for it."""
    timed = [named for named in covariates if named.kind != "static"]
    lists = {"value": values, **({"time": time} if time else {}), **{named.column: named.header for named in timed}}
    known = [named.column for named in timed if named.kind == "known"]
    lengths = pd.DataFrame({column: table.cells[header].map(len) for column, header in lists.items()})
    for column, header in lists.items():
        extra = lengths[column] - lengths["value"]
        if (uneven := (extra < 0) if known and column in ("time", *known) else (extra != 0)).any():
            raise InputError(f"'{header}' and '{values}' differ in length on {places(table.lines[uneven])}.")
    steps = lengths["time"] if time else lengths.max(axis="columns")
    for column, header in lists.items():
        padded = [(cells + [None] * count)[:count] for cells, count in zip(table.cells[header], steps, strict=True)]
        rows[column] = pd.Series(padded, dtype=object)
    return rows.explode(list(lists), ignore_index=True)
