"""Times of series: continuing them, printing them, and the seasons that a frequency implies.

Times are naive `datetime64[ns]` or `int64` step numbers. A frequency is a pandas alias, followed by opening times if
the series has values in only a part of the week: `D; Mon-Sat`, or `h; Mon-Fri 09:00-16:00; Sat 09:00-12:00`.
Continuing a series runs for every series of every request, so it is plain NumPy arithmetic.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time
from functools import cache, lru_cache

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import brief
from seqarena.components.data.calendars.opening_times import DAY, HOUR, MINUTE, SECOND, WEEK, OpeningTimes

NANOSECONDS = {"W": WEEK, "D": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
FIRST_YEAR, LAST_YEAR = 1678, 2261
"""The whole years that nanosecond times can hold."""

TRADING_DAYS = "B"
WORKING_DAYS = "D; Mon-Fri"
"""The same days, for values that follow the week. A holiday is then a gap, and not skipped."""

_OLD_ALIASES = {"H": "h", "T": "min", "S": "s", "L": "ms", "d": "D", "w": "W", "A": "YE", "AS": "YS", "SM": "SME"}
_OLD_ALIASES |= {unit: f"{unit}E" for unit in ("M", "Q", "Y", "BM", "BQ", "BY")}
_MONTHS = {"M": 1, "Q": 3, "Y": 12}
_CYCLES = {MINUTE: (MINUTE, HOUR), 5 * MINUTE: (HOUR, DAY), WEEK: (DAY, WEEK)}  # of the steps below each length
_HORIZON_WITHOUT_SEASON = 10
_YEARLY_HORIZON = 5
_LONGEST_DEFAULT_HORIZON = 96
_RECENT = 24
_FEWEST_EQUAL_GAPS = 8  # which chance does not give
_PLAIN_TIMES = re.compile(r"(?:[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:T[0-9]{2}:[0-9]{2}:[0-9]{2})?,)*+")
_UNIT_LENGTHS = {"year": 365 * DAY, "month": 30 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}


def checked_frequency(frequency: str) -> str:
    """A user's frequency in the spelling of current pandas. Raises ValueError for what is none."""
    from pandas.tseries.frequencies import to_offset

    alias, separator, opening = frequency.strip().partition(";")
    alias = re.sub(r"(?<![\w-])(?:1|(\d*))([A-Za-z]+)", lambda m: (m[1] or "") + _OLD_ALIASES.get(m[2], m[2]), alias)
    try:
        split_alias(alias := alias.strip())
        to_offset(alias)
    except (ValueError, OverflowError):
        raise ValueError("give a pandas alias such as 15min, h, D, B, W, MS, QS or YS, or 'none'") from None
    if mean_step(alias) > np.iinfo(np.int64).max:
        raise ValueError("give a step of at most 292 years")
    opening_times(frequency := alias + separator + opening)
    return frequency


@cache
def opening_times(frequency: str | None) -> OpeningTimes | None:
    """The times of the week that a frequency is limited to, if it is."""
    if frequency is None or ";" not in frequency:
        return None
    multiple, unit = split_alias(frequency)
    if not SECOND <= (step := multiple * NANOSECONDS.get(unit, 0)) <= DAY:
        raise ValueError("opening times go with a step from a second to a day")
    return OpeningTimes.parse(frequency.partition(";")[2], step)


def positions(times: np.ndarray, frequency: str) -> np.ndarray:
    """Each time's place on a scale along which the steps of `frequency` are 1 apart."""
    if opening := opening_times(frequency):
        return opening.positions(times)
    multiple, unit = split_alias(frequency)
    if unit in NANOSECONDS:
        # Whole steps are counted apart, because a difference in nanoseconds overflows after 292 years.
        step = multiple * NANOSECONDS[unit]
        whole, rest = np.divmod(times.astype("datetime64[ns]", copy=False).view(np.int64), step)
        return np.asarray((whole - whole[0]) + (rest - rest[0]) / step)
    days = times.astype("datetime64[D]")
    if unit == "B":
        return np.asarray(np.busday_count(np.datetime64("1970-01-01"), days) / multiple)
    months = days.astype("datetime64[M]")
    if unit.startswith("SM"):
        return np.asarray((2 * months.view(np.int64) + (days - months > (days - months).min())) / multiple)
    return np.asarray(months.view(np.int64) / (multiple * _months(unit)))


def times_after(times: np.ndarray, frequency: str, counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The `counts` times after each of `times`, joined. `starts` are the rows at which a series begins."""
    rows = np.flatnonzero(counts)
    before = np.repeat(times[rows], counts[rows])
    ahead = np.arange(len(before)) + 1 - np.repeat(np.cumsum(counts[rows]) - counts[rows], counts[rows])
    multiple, unit = split_alias(frequency)
    if opening := opening_times(frequency):
        return opening.after(before, ahead)
    if unit in NANOSECONDS:
        return np.asarray(before + ahead * np.timedelta64(multiple * NANOSECONDS[unit], "ns"))
    # The day of a month is read from the series' own earlier times.
    firsts = starts[np.searchsorted(starts, rows, side="right") - 1]
    pieces = (
        future_times(times[first : row + 1], frequency, counts[row]) for first, row in zip(firsts, rows, strict=True)
    )
    return np.concatenate([times[:0], *pieces])


def future_times(times: np.ndarray, frequency: str | None, count: int) -> np.ndarray:
    """The `count` times after the last of `times`. Without a frequency, the series keeps its own usual stride."""
    ahead = np.arange(1, count + 1, dtype=np.int64)
    if times.dtype.kind != "M":
        last, stride = int(times[-1]) if len(times) else 0, _stride(times, 1)
        if last + stride * count > np.iinfo(np.int64).max:
            raise InputError(f"The forecast's step numbers, {stride:,} apart from {last:,} on, do not fit in 64 bits.")
        return last + stride * ahead
    recent = times[-_RECENT:].astype("datetime64[ns]")
    ticks = recent.view(np.int64)
    if opening := opening_times(frequency):
        _check_range(int(ticks[-1]) + (count // len(opening.slots) + 2) * WEEK)
        return opening.following(recent[-1], count)
    multiple, unit = split_alias(frequency) if frequency else (_stride(ticks, DAY), "ns")
    if unit in NANOSECONDS:
        stride = multiple * NANOSECONDS[unit]
        _check_range(int(ticks[-1]) + stride * count)
        return np.asarray(recent[-1] + (stride * ahead).astype("timedelta64[ns]"))
    days = recent.astype("datetime64[D]")
    if unit == "B":
        future = np.busday_offset(days[-1], multiple * ahead, roll="backward")
    elif unit.startswith("SM"):
        future = _future_half_months(days, multiple * ahead)
    else:
        future = _future_months(days, multiple * _months(unit) * ahead, unit)
    _check_range(int(future.view(np.int64).max(initial=0)) * DAY)
    return np.asarray(future + (recent[-1] - days[-1]))


def formatted_future(times: np.ndarray, frequency: str | None, count: int) -> list[str | int]:
    """`future_times` as `format_times` writes them. The series of a panel end alike, so answers are remembered."""
    return list(_formatted_future(times[-_RECENT:].tobytes(), times.dtype, frequency, count))


@lru_cache(maxsize=256)
def _formatted_future(recent: bytes, kind: np.dtype, frequency: str | None, count: int) -> list[str | int]:
    times = np.frombuffer(recent, kind)
    # Formatted with the last known times, so that an hourly forecast for midnight does not come out as a date.
    last = times[-2:].astype("datetime64[s]") if times.dtype.kind == "M" and opening_times(frequency) else times[-2:]
    return format_times(np.concatenate([last, future_times(times, frequency, count)]))[-count:]


def format_times(times: np.ndarray) -> list[str | int]:
    """ISO 8601 no finer than the times need (dates alone where all are midnight), or step numbers as they are."""
    times = np.asarray(times)
    if times.dtype.kind != "M":
        return list(times.astype(np.int64).tolist())
    times = times.astype("datetime64[ns]")
    unit = next(u for u in ("D", "s", "ms", "us", "ns") if not (times.view(np.int64) % NANOSECONDS[u]).any())
    return list(np.datetime_as_string(times.astype(f"datetime64[{unit}]")).tolist())


def parse_times(values: Sequence[str | int]) -> np.ndarray:
    """A request's times: all ISO 8601, or all step numbers. Offsets are read as in files."""
    kinds = set(map(type, values))
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        try:
            return np.array(values, dtype=np.int64)
        except OverflowError:
            raise InputError("A step number in 'time' does not fit in 64 bits.") from None
    if kinds == {str} and (plain := _plain_times(values)) is not None:
        return plain
    moments = [_parse_time(value) for value in values]
    if len({moment.tzinfo is None for moment in moments}) > 1:
        raise InputError("Some times have a UTC offset and some have none. Give it for all or for none.")
    if moments[0].tzinfo is not None:
        # One reading a day names the day: as instants those would drift at a clock change, or fall on the day before.
        clocks = {moment.time() for moment in moments}
        if len(clocks) > 1 or (clocks != {time.min} and len({moment.date() for moment in moments}) == 1):
            moments = [moment.astimezone(UTC) for moment in moments]
        moments = [moment.replace(tzinfo=None) for moment in moments]
    return np.array(moments, dtype="datetime64[us]").astype("datetime64[ns]")


def check_gaps(times: np.ndarray) -> None:
    """Refuse a step forward in `times` that is so long that the difference of the two would overflow."""
    ticks = times.view(np.int64)
    if len(wrapped := np.flatnonzero((ticks[1:] > ticks[:-1]) & (np.diff(ticks) < 0))):
        before, after = format_times(times[wrapped[0] :][:2])
        most = "292 years" if times.dtype.kind == "M" else "2^63 - 1 steps"
        raise InputError(f"The times {before} and {after} are more than {most} apart, which is the limit.")


def other_step(times: np.ndarray, frequency: str | None, *, sparse: bool = False) -> tuple[str, str] | None:
    """The step of `times` and that of `frequency`, in words, if the two clearly differ.

    Times that are `sparse` may skip any number of steps, as long as they do not skip them regularly.
    """
    if frequency is None or times.dtype.kind != "M" or len(times) < 2:
        return None
    gaps, step = np.diff(times.astype("datetime64[ns]").view(np.int64)), mean_step(frequency)
    usual = float(np.median(gaps.astype(np.float64)))
    steps = np.diff(positions(times, frequency)) if opening_times(frequency) else gaps / step
    # A long gap or two may be missing rows or a holiday; it takes a few to show a frequency.
    longer = steps.min() > {1: np.inf, 2: 5.0}.get(len(gaps), 1.5)
    if sparse:
        longer = longer and len(gaps) >= _FEWEST_EQUAL_GAPS and steps.max() < 1.2 * steps.min()
    return (_in_words(usual), _in_words(step)) if longer or usual < 0.6 * step else None


def have_same_times(ours: str | None, theirs: str | None) -> bool:
    """Whether two frequencies date a forecast alike."""
    return ours == theirs or {ours, theirs} == {TRADING_DAYS, WORKING_DAYS}


def seasons_of(frequency: str | None) -> tuple[int, ...]:
    """The calendar's cycles in steps, the main one first."""
    if frequency is None:
        return ()
    if opening := opening_times(frequency):
        return opening.seasons
    multiple, unit = split_alias(frequency)
    if unit in NANOSECONDS:
        step = multiple * NANOSECONDS[unit]
        cycles = next((cycles for below, cycles in _CYCLES.items() if step < below), (52 * WEEK,))
    elif unit == "B":
        step, cycles = multiple, (5,)
    elif unit.startswith("SM"):
        step, cycles = multiple, (24,)
    else:
        step, cycles = multiple * _months(unit), (12,)
    return tuple(cycle // step for cycle in cycles if cycle > step and cycle % step == 0)


def default_horizon(frequency: str | None) -> int:
    """One season, at most 96 steps; 5 for yearly data, and 10 for any other without a season."""
    if seasons := seasons_of(frequency):
        return min(seasons[0], _LONGEST_DEFAULT_HORIZON)
    return _YEARLY_HORIZON if frequency and "Y" in split_alias(frequency)[1] else _HORIZON_WITHOUT_SEASON


@cache
def split_alias(frequency: str) -> tuple[int, str]:
    """The multiple and unit of a frequency's alias. Its anchor ("-SUN", "-DEC") is dropped, for the data has that."""
    match = re.fullmatch(rf"([1-9]\d*)?({'|'.join(NANOSECONDS)}|B|SM[SE]|B?[MQY][SE])(-\w+)?(;.*)?", frequency)
    if match is None:
        raise InputError(f"Unknown frequency '{frequency}'.")
    return int(match[1] or 1), match[2]


@cache
def mean_step(frequency: str) -> float:
    """The length of a step in nanoseconds."""
    multiple, unit = split_alias(frequency)
    if unit in NANOSECONDS:
        return multiple * NANOSECONDS[unit]
    return multiple * DAY * (1.4 if unit == "B" else 30.44 * (0.5 if unit.startswith("SM") else _months(unit)))


def _in_words(step: float) -> str:
    unit, length = next((pair for pair in _UNIT_LENGTHS.items() if step >= 0.93 * pair[1]), ("second", SECOND))
    count = round(step / length) or step / length
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def _plain_times(values: Sequence[str | int]) -> np.ndarray | None:
    """Times as `format_times` writes them, which NumPy reads many times faster than a loop."""
    if not _PLAIN_TIMES.fullmatch(",".join(map(str, values)) + ","):
        return None
    try:
        times = np.array(values, dtype="datetime64[s]")
    except ValueError:
        return None
    in_range = np.datetime64(str(FIRST_YEAR)) <= times.min() and times.max() < np.datetime64(str(LAST_YEAR + 1))
    return times.astype("datetime64[ns]") if in_range else None


def _months(unit: str) -> int:
    return _MONTHS[unit.removeprefix("B")[0]]


def _stride(ticks: np.ndarray, default: int) -> int:
    gaps = np.sort(np.diff(ticks[-_RECENT:]))
    gaps = gaps[gaps > 0]
    return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else default


def _future_months(days: np.ndarray, ahead: np.ndarray, unit: str) -> np.ndarray:
    months = days.astype("datetime64[M]")
    future = months[-1] + ahead
    first, last = future.astype("datetime64[D]"), _month_ends(future)
    in_month = days - months
    if unit.startswith("B") and (in_month.min() > 20 or in_month.max() < 7):
        late = in_month[-1] > 20
        return np.asarray(np.busday_offset(last if late else first, 0, roll="backward" if late else "forward"))
    # A lone 28 February may be a month's end or a 28th; only the frequency can tell.
    if (days == _month_ends(months)).all() and (len(days) > 1 or unit.endswith("E")):
        return last
    # A 30th is cut short in February, so the latest day seen is the anchor.
    day = in_month.max() if days[-1] == _month_ends(months[-1:])[0] else in_month[-1]
    return np.asarray(np.minimum(first + day, last))


def _future_half_months(days: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    months = days.astype("datetime64[M]")
    in_month = (days - months).astype(np.int64)
    early, late = in_month.min(), in_month.max()
    if early == late:
        early, late = (early, early + 14) if early < 14 else (early - 14, late)
    halves = 2 * months[-1].astype(np.int64) + (in_month[-1] > early) + ahead
    future = (halves // 2).astype("datetime64[M]")
    day = np.where(halves % 2, 30 if late >= 27 else late, early)
    return np.asarray(np.minimum(future.astype("datetime64[D]") + day, _month_ends(future)))


def _month_ends(months: np.ndarray) -> np.ndarray:
    return np.asarray((months + 1).astype("datetime64[D]") - 1)


def _check_range(latest: int) -> None:
    if latest > np.iinfo(np.int64).max - DAY:
        raise InputError(f"The forecast would run past the year {LAST_YEAR}. Use step numbers for such times.")


def _parse_time(value: object) -> datetime:
    if not isinstance(value, str):
        raise InputError(f"The time {brief(value)} is not a string. Give all in ISO 8601, or all as whole numbers.")
    text = value.strip()
    try:
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        raise InputError(
            f"Cannot read the time {brief(value)}. Write it in ISO 8601, as 2024-01-31 or 2024-01-31T09:30:00."
        ) from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise InputError(f"The time {brief(value)} is outside the years {FIRST_YEAR} to {LAST_YEAR}. Use step numbers.")
    return moment
