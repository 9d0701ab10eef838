"""Times on a wall clock, in the zone that the user has named."""

import numpy as np
import pandas as pd

from seqarena.components.data.times.dates import ParsedTimes


def in_zone(local: np.ndarray, zone: str) -> ParsedTimes:
    """A time that comes twice is taken as its first, and one that the clocks skipped is unreadable."""
    instants = _in_utc(pd.DatetimeIndex(local), zone, first=True)
    return ParsedTimes(np.where(np.isnat(instants), instants, local), (local - instants) / np.timedelta64(1, "s"))


def unfold_repeats(frame: pd.DataFrame, zone: str) -> None:
    """Move the second of a series' two rows for one time, if the clocks went back then. Rows are in file order."""
    times = frame["time"].to_numpy(copy=True)
    newest_first = (times[1:] < times[:-1]).sum() > (times[1:] > times[:-1]).sum()
    again = frame.duplicated(["id", "time"], keep="last" if newest_first else "first").to_numpy()
    local = pd.DatetimeIndex(times[again], tz="UTC").tz_convert(zone).tz_localize(None)
    times[again] = _in_utc(local, zone, first=False)
    frame["time"] = times


def _in_utc(local: pd.DatetimeIndex, zone: str, *, first: bool) -> np.ndarray:
    zoned = local.tz_localize(zone, ambiguous=np.full(len(local), first), nonexistent="NaT")
    return np.asarray(zoned.tz_convert(None), "datetime64[ns]")
