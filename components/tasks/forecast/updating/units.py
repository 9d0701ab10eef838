"""Detect new numbers that are in other units than the history before them, as cents are to euros."""

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import listed
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.canonical import rows_by_id
from seqarena.components.tasks.forecast.data.series import Flags

_RECENT, _FEWEST_EARLIER, _SEVERAL = 56, 3, 3  # numbers of a series that are not zero
_FAR = 6.0  # times the usual size; a promotion may well triple the sales
_BEYOND, _LONE_BEYOND = 5.0, 20.0  # times the largest or the smallest size so far
_SOME_SERIES = 0.02


def other_units(
    rows: pd.DataFrame, is_new: Flags, history: pd.DataFrame, column: str, *, is_target: bool
) -> str | None:
    """A clause that says which of the new numbers of `column` are out of scale with `history`, if any are.

    Zeros are ignored, since they are the same in any unit. A covariate, such as rain, may leap in all series at once,
    so it must leave its range by far.
    """
    if (sizes := _sizes(rows, is_new, history, column)).empty:
        return None
    for way, sign in (("larger", 1), ("smaller", -1)):
        factor = np.exp(sign * sizes["log_ratio"])
        if found := _out_of_scale(sizes, np.exp(sizes[way]).where(factor > _FAR, 0), way, is_target=is_target):
            which, chosen = found
            return f"{which}are about {factor[chosen].median():,.0f} times {way} than before"
    return None


def _out_of_scale(sizes: pd.DataFrame, beyond: pd.Series, way: str, *, is_target: bool) -> tuple[str, pd.Series] | None:
    """Words for the numbers that lie too far `beyond` their range, and a mask: all, those of a time, or of series."""
    if beyond.median() > (1 if is_target and len(sizes) >= _SEVERAL else _BEYOND):
        return "", beyond > 0
    # One number alone can be tiny by chance, in a series that comes close to zero.
    by_time = beyond.groupby(sizes["time"]).median()
    if way == "larger" and len(times := by_time.index[by_time > _BEYOND]):
        return f"at {listed(format_times(times.to_numpy()))} ", sizes["time"].isin(times)
    each = beyond.groupby(sizes["id"], sort=False).agg(["median", "size"])
    limits = np.where(each["size"] >= _SEVERAL, _BEYOND, _LONE_BEYOND if way == "larger" else np.inf)
    if len(keys := each.index[each["median"] > limits]) >= _SOME_SERIES * len(each):
        return f"in the series {listed(keys)} ", sizes["id"].isin(keys)
    return None


def _sizes(rows: pd.DataFrame, is_new: Flags, history: pd.DataFrame, column: str) -> pd.DataFrame:
    """For each new number, on logs: its ratio to the usual size, and how much larger or smaller it is than any."""
    earlier, known = np.abs(history[column].to_numpy(np.float64)), rows_by_id(history)
    new = rows.loc[is_new & (rows[column].abs() > 0).to_numpy(), ["id", "time", column]]
    usual = np.full((len(new), 3), np.nan)
    for key, places in rows_by_id(new).items():
        before = earlier[known.get(key, [])]
        if len(before := before[before > 0]) >= _FEWEST_EARLIER:
            usual[places] = np.median(before[-_RECENT:]), before.max(), before.min()
    logs = np.log(np.abs(new[column].to_numpy(np.float64)))[:, None] - np.log(usual)
    sizes = {"log_ratio": logs[:, 0], "larger": logs[:, 1], "smaller": -logs[:, 2]}
    return pd.DataFrame({"id": new["id"].astype(str).to_numpy(), "time": new["time"].to_numpy(), **sizes}).dropna()
