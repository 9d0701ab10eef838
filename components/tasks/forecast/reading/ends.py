"""Where series end: which blank rows are the future, and which series stopped long before the others."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from seqarena.components.data.calendars.calendar import default_horizon
from seqarena.components.data.calendars.opening_times import DAY
from seqarena.components.data.tables.canonical import spans_by_id, taken

_CLOSE_STEPS = 2
# Twice the above, so that ends which are evenly spread never look like a common end and some series that stopped.
_LATE_STEPS = 2 * _CLOSE_STEPS
_FAR_SPREADS = 10
_PADDING_STEPS = 24
_HALF_YEAR = 183 * DAY
_LONG_WEEKEND = 4 * DAY


def series_ends(frame: pd.DataFrame, observed: np.ndarray | None = None) -> pd.DataFrame:
    """A row for each series that has a value, indexed by id. `observed` marks the rows that count as having one.

    The columns are the times of its `last_value` and `last_row`, its mean `step`, and its `closure`: how much longer
    than a step it may go without a row, as over a weekend.
    """
    times = frame["time"].to_numpy()
    observed = frame["value"].notna().to_numpy() if observed is None else observed
    return ends_of({key: (times[rows], observed[rows]) for key, rows in spans_by_id(frame).items()}, times.dtype)


def ends_of(series: Mapping[str, tuple[np.ndarray, np.ndarray]], dtype: np.dtype) -> pd.DataFrame:
    """The table of `series_ends`, from each series' times of this `dtype` and which of them have a value."""
    found = {}
    for key, (times, seen) in series.items():
        if seen.any():
            ticks = times.view(np.int64)
            step = (ticks[-1] - ticks[0]) / (len(ticks) - 1) if len(ticks) > 1 else np.nan
            found[key] = (ticks[-1 - seen[::-1].argmax()], ticks[-1], step, np.diff(ticks).max(initial=0) - step)
    ends = pd.DataFrame(list(found.values()), list(found), ["last_value", "last_row", "step", "closure"])
    ends = ends.astype({"last_value": dtype, "last_row": dtype, "step": float, "closure": float})
    steps = ends["step"].dropna()
    ends = ends.fillna({"step": steps.median() if len(steps) else 1.0, "closure": 0.0})
    return ends.assign(closure=ends["closure"].clip(upper=_LONG_WEEKEND if dtype.kind == "M" else 0))


def end_together(ends: pd.DataFrame, column: str = "last_value") -> bool:
    """Whether more than half of the series end within two steps of the median end."""
    return _spread(ends, column) <= _CLOSE_STEPS


def ended_series(ends: pd.DataFrame, frequency: str | None, horizon: int) -> list[str]:
    """The ids of dated series that stopped long before the time at which most of them end."""
    if ends["last_value"].dtype.kind != "M":
        return []
    steps, end = max(horizon, default_horizon(frequency)), _median(ends["last_value"])
    if (spread := _spread(ends, "last_value")) > _CLOSE_STEPS:
        # Shops and sensors report some days or hours late. One that has ended lies far outside that.
        if spread > min(default_horizon(frequency), 7 * DAY / ends["step"].median()):
            return []
        steps = max(steps, _FAR_SPREADS * spread)
    return list(ends.index[_stopped_long_before(ends, end, steps)])


def longest_lag(ends: pd.DataFrame, frequency: str | None, horizon: int) -> int:
    """How many steps a series of a hierarchy may stop before the others, and not have ended."""
    steps = float(max(horizon, default_horizon(frequency)))
    if ends["last_value"].dtype.kind == "M":
        steps = min(steps, _HALF_YEAR / ends["step"].median())
    return max(int(steps), _LATE_STEPS)


def history_ends(ends: pd.DataFrame, latest: np.generic) -> pd.Series:
    """For each series, the time after which its rows are the future. `latest` is the file's last time with a value.

    That is `latest`, unless the series do not share one present. Then the blanks after a series' last value are its
    own planned rows, or pad it to the length of a wide table.
    """
    apart = not end_together(ends)
    scattered, stopped = apart and len(ends) > 2, _stopped_long_before(ends, latest, _PADDING_STEPS)
    # Step numbers may start afresh in each series, so they need less evidence than dates.
    padded = scattered & stopped if ends["last_value"].dtype.kind == "M" else scattered | stopped
    planned = apart and not end_together(ends, "last_row")
    return ends["last_value"].where(padded | planned, latest)


def cut_future(frame: pd.DataFrame, last_times: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The table up to each series' time in `last_times`, and the rows after it if there are any."""
    series, names = frame["id"].factorize()
    lasts = last_times.reindex(list(map(str, names)), fill_value=last_times.max()).to_numpy()
    ahead = frame["time"].to_numpy() > lasts[series]
    return (taken(frame, ~ahead), taken(frame, ahead)) if ahead.any() else (frame, None)


def _spread(ends: pd.DataFrame, column: str) -> int:
    """The fewest steps around the median end within which more than half of the series end."""
    return int(np.sort(np.abs(_steps_before(ends, column, _median(ends[column]))))[len(ends) // 2])


def _median(times: pd.Series) -> np.generic:
    middle: np.generic = np.sort(times.to_numpy())[len(times) // 2]
    return middle


def _steps_before(ends: pd.DataFrame, column: str, time: np.generic) -> np.ndarray:
    """How many of its own steps each series ends before `time`; negative if it ends later."""
    elapsed = np.asarray(time).astype(float) - ends[column].to_numpy().astype(float)
    open_for = np.maximum(np.abs(elapsed) - ends["closure"].to_numpy(), 0)
    return np.asarray(np.sign(elapsed) * np.rint(open_for / ends["step"].to_numpy()))


def _stopped_long_before(ends: pd.DataFrame, time: np.generic, steps: int) -> np.ndarray:
    """Long is more than a few steps, and more than either `steps` or half a year."""
    usual = np.minimum(steps, _HALF_YEAR / ends["step"].to_numpy())
    return np.asarray(_steps_before(ends, "last_value", time) > np.maximum(usual, _LATE_STEPS))
