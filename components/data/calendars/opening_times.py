"""The times of the week at which a series can have a value: some weekdays, or opening hours on each."""

import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
_MONDAY = np.datetime64("1969-12-29", "ns")
_NEAR = 0.2  # of a step

DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True, eq=False)
class OpeningTimes:
    """Written as `Mon-Fri 09:00-11:00,14:00-17:00; Sat 09:00-12:00; Europe/Berlin`. A range includes both its ends."""

    slots: np.ndarray
    """The open times, as rising nanoseconds since Monday 00:00."""
    step: int
    """The usual distance between them. Where it is a day, the time of day does not count."""
    zone: str | None = None
    """Set if the series' times are in UTC, and the slots follow this zone's clocks."""

    @classmethod
    def parse(cls, text: str, step: int) -> Self:
        """The opposite of `str`. Raises ValueError for a text that is not in this form."""
        parts = [part.strip() for part in text.split(";")]
        zone = parts.pop() if parts[-1].partition(" ")[0][:3] not in DAY_NAMES else None
        slots = []
        try:
            zoneinfo.ZoneInfo(zone or "UTC")
            for days, _, clocks in (part.partition(" ") for part in parts):
                times = _expanded(clocks, _read_clock, step, DAY) if clocks or step < DAY else np.zeros(1, np.int64)
                slots += [day * DAY + times for day in _expanded(days, DAY_NAMES.index, 1, 7)]
            return cls(np.unique(np.concatenate(slots) % WEEK), step, zone)
        except (ValueError, KeyError, OSError):
            raise ValueError("write opening times as in 'D; Mon-Sat' or 'h; Mon-Fri 09:00-16:00'") from None

    def __str__(self) -> str:
        days, clocks = np.divmod(self.slots, DAY)
        alike: dict[str, list[int]] = {}
        for day in np.unique(days):
            hours = "" if self.step == DAY else f" {_ranges(clocks[days == day], _write_clock, self.step)}"
            alike.setdefault(hours, []).append(day)
        parts = [_ranges(np.array(own), DAY_NAMES.__getitem__, 1) + hours for hours, own in alike.items()]
        return "; ".join([*parts, self.zone] if self.zone else parts)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in a day, if every open day has as many, and those in a week."""
        per_day = np.unique(np.unique(self.slots // DAY, return_counts=True)[1])
        cycles = {len(self.slots), int(per_day[0])} if len(per_day) == 1 else {len(self.slots)}
        return tuple(sorted(cycles - {1}))

    def positions(self, times: np.ndarray) -> np.ndarray:
        """How many open times lie before each. A time that is closed gets a half: it lies between two."""
        ticks = wall_clock(times, self.zone)
        ticks, near = (ticks - ticks % DAY, 0) if self.step == DAY else (ticks, int(_NEAR * self.step))
        weeks, within = np.divmod(ticks + near, WEEK)
        slot = np.searchsorted(self.slots, within, side="right") - 1
        is_closed = (slot < 0) | (within - self.slots[slot] > 2 * near)
        return np.asarray(weeks * len(self.slots) + slot + is_closed / 2)

    def after(self, times: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The open time that lies `steps` after each of `times`; NaT where a clock change skips it."""
        weeks, slot = np.divmod(np.floor(self.positions(times)).astype(np.int64) + steps, len(self.slots))
        clock = wall_clock(times, self.zone) % DAY if self.step == DAY else 0
        local = _MONDAY + (weeks * WEEK + self.slots[slot] + clock).astype("timedelta64[ns]")
        return np.asarray(local) if self.zone is None else to_utc(local, self.zone)

    def following(self, time: np.datetime64, count: int) -> np.ndarray:
        """The `count` open times after `time`."""
        spare = count + HOUR // self.step + 1 if self.zone else 0  # for those that a clock change skips
        times = self.after(np.array([time]), np.arange(1, count + spare + 1))
        return np.asarray(times[times > time][:count])


def wall_clock(times: np.ndarray, zone: str | None) -> np.ndarray:
    """Nanoseconds since a Monday's midnight. With a zone, `times` are in UTC and the answer is local."""
    return np.asarray(((times if zone is None else to_local(times, zone)) - _MONDAY).view(np.int64))


def to_local(times: np.ndarray, zone: str) -> np.ndarray:
    """Convert times in UTC to the clocks of `zone`."""
    import pandas as pd

    return np.asarray(pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None))


def to_utc(local: np.ndarray, zone: str, *, first: bool = True) -> np.ndarray:
    """Convert the clocks of `zone` to UTC. A time that comes twice is its `first`, and a skipped one is NaT."""
    import pandas as pd

    zoned = pd.DatetimeIndex(local).tz_localize(zone, ambiguous=np.full(len(local), first), nonexistent="NaT")
    return np.asarray(zoned.tz_convert(None), "datetime64[ns]")


def _expanded(text: str, read: Callable[[str], int], step: int, cycle: int) -> np.ndarray:
    """Every member of ranges such as `Mon-Wed,Fri`. One may run over the end of the `cycle`, as `22:00-02:00` does."""
    members = []
    for first, _, last in (part.strip().partition("-") for part in text.split(",")):
        start = read(first)
        members.append(np.arange(start, start + (read(last or first) - start) % cycle + 1, step))
    return np.concatenate(members)


def _ranges(members: np.ndarray, write: Callable[[int], str], step: int) -> str:
    runs = np.split(members, np.flatnonzero(np.diff(members) != step) + 1)
    return ",".join("-".join(write(int(end)) for end in np.unique(run[[0, -1]])) for run in runs)


def _read_clock(text: str) -> int:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", text)):
        raise ValueError(text)
    return int(match[1]) * HOUR + int(match[2]) * MINUTE + int(match[3] or 0) * SECOND


def _write_clock(ticks: int) -> str:
    minutes, seconds = divmod(ticks // SECOND, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
