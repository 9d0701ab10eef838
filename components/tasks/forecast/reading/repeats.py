"""Rows of one series that share a time."""

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.canonical import taken
from seqarena.components.data.tables.table import Diagnostics, too_many
from seqarena.components.tasks.forecast.reading.calendars.gaps import AGGREGATE_HINT
from seqarena.components.tasks.forecast.reading.covariates import NamedCovariate


def are_events(times: np.ndarray, series: np.ndarray | int) -> bool:
    """Whether rows look like a log: within their `series`, most of them are not one common step apart."""
    rows = pd.DataFrame({"series": series, "time": times}).sort_values(["series", "time"])
    gaps = rows.groupby("series")["time"].diff().dropna().to_numpy().astype(np.int64)
    return len(gaps) > 0 and np.unique(gaps[gaps > 0], return_counts=True)[1].max(initial=0) < len(gaps) / 2


def _repeats(frame: pd.DataFrame) -> np.ndarray:
    """The rows of a sorted table whose series and time are those of the next."""
    names, times = frame["id"].array.codes, frame["time"].to_numpy()
    return np.flatnonzero((times[1:] == times[:-1]) & (names[1:] == names[:-1]))


def without_empty_twins(
    frame: pd.DataFrame, covariates: list[NamedCovariate], diagnostics: Diagnostics
) -> pd.DataFrame:
    """A price history has a further row, with no prices, on the day of a dividend or a split."""
    repeats, empty = _repeats(frame), frame["value"].isna().to_numpy()
    if covariates or len(repeats) == 0 or not (empty[repeats] != empty[repeats + 1]).all():
        return frame
    twins = np.unique(repeats + empty[repeats + 1])
    if too_many(len(twins), len(frame)):
        return frame
    lines = np.unique(frame["line"].to_numpy()[twins])
    diagnostics.warnings.append(
        f"Set aside {counted(len(lines), 'row')} with no value, for a time that another row has: {at_lines(lines)}."
    )
    return taken(frame, np.delete(np.arange(len(frame)), twins))


def refuse_repeats(frame: pd.DataFrame, ids: list[str], targets: int) -> None:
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
    if len(repeats) // targets > 1 or are_events(times, names):
        cure += f" {AGGREGATE_HINT}"
    raise InputError(f"{problem}. If the rows belong to different series, {cure}")
