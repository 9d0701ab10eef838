"""The frequency of a set of series, and of each series that keeps another."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.calendars.calendar import (
    NANOSECONDS,
    TRADING_DAYS,
    mean_step,
    opening_times,
    other_step,
    positions,
)
from seqarena.components.data.calendars.opening_times import DAY, DAY_NAMES, WEEK
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.tasks.forecast.reading.calendars.closures import (
    CHANCE,
    CUT_WEEKS,
    LATELY,
    RARE,
    learn_opening_times,
)

_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_UNEVEN = 0.2  # the share of gaps that may be no whole number of steps
_SPARSEST = 50  # steps in a usual gap; any times at all lie on a grid that is fine enough
_EXCEPTIONS = 0.05
_CONSECUTIVE = 0.8


class Times(NamedTuple):
    """The times of one or more series, each in order, one after another."""

    values: np.ndarray
    starts: np.ndarray
    """The row at which each series begins."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Times":
        series = frame["id"].factorize()[0]
        return cls(frame["time"].to_numpy(), np.flatnonzero(np.append(True, series[1:] != series[:-1])))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.values))

    def gaps(self, scale: np.ndarray) -> np.ndarray:
        """The differences of `scale`, which has an entry for each row, within the series."""
        return np.delete(np.diff(scale), self.starts[1:] - 1)

    def steps(self, frequency: str) -> np.ndarray:
        return self.gaps(positions(self.values, frequency))

    def only(self, chosen: np.ndarray) -> "Times":
        """The series that a mask chooses."""
        if chosen.all():
            return self
        sizes = self.sizes[chosen]
        return Times(self.values[np.repeat(chosen, self.sizes)], np.cumsum(sizes) - sizes)

    def one(self, series: int) -> "Times":
        end = self.starts[series + 1] if series + 1 < len(self.starts) else None
        return Times(self.values[self.starts[series] : end], np.zeros(1, np.int64))


def find_frequencies(times: Times, options: ReadOptions) -> tuple[str | None, dict[int, str]]:
    """The frequency of most dated series, and by their place that of the others. None if the times are uneven."""
    if (wanted := options.frequency) is not None:
        if (fault := _contradiction(times, wanted, sparse=bool(options.fill or options.aggregate))) is None:
            return _completed(times, wanted, options), {}
        # Where the frequency is a model's, that model has the last word on what it accepts.
        if options.is_given("frequency"):
            raise InputError(
                f"The frequency '{wanted}' contradicts the file: {fault}. Leave out --frequency, or to combine the "
                "rows of each step, add --aggregate sum, mean, last or count."
            )
    own = _of_other_steps(times, options)
    usual = ~np.isin(np.arange(len(times.starts)), list(own))
    if (frequency := infer_frequency(times.only(usual), options)) is None:
        return None, {}
    if options.fill is None and usual.sum() > 1:
        own |= _of_other_opening_times(times, usual, frequency, options)
        own |= _of_earlier_opening_times(times, usual, frequency, options)
        commonest, count = Counter(own.values()).most_common(1)[0] if own else (frequency, 0)
        if count > len(times.starts) - len(own):
            rest = (one for one in range(len(times.starts)) if one not in own)
            own |= {one: frequency for one in rest if _contradiction(times.one(one), commonest, sparse=False)}
            frequency = commonest
    return frequency, {series: other for series, other in sorted(own.items()) if other != frequency}


def infer_frequency(times: Times, options: ReadOptions, chance: float = CHANCE) -> str | None:
    """The one frequency that suits all these series best, with opening times where they explain the gaps."""
    gaps = times.gaps(times.values.view(np.int64))
    if not len(gaps):
        return None
    if np.median(gaps) >= 13 * DAY and (monthly := _by_months(times)):
        return monthly
    step, weekdays = find_step(gaps), weekdays_of(times.values)
    plain = None if step is None else _alias_of(step, f"-{DAY_NAMES[_mode(weekdays)].upper()}")
    if gaps.min() == gaps.max() and gaps.max() <= 2.5 * DAY:
        return plain
    # An exchange closes some hours early on the eve of a holiday.
    is_daily = gaps.min() >= 0.8 * DAY
    on_working_days = is_daily and np.mean(weekdays >= 5) < 0.02
    if np.median(gaps) < WEEK and _mode(gaps) % WEEK:
        stride = DAY if is_daily else _mode(gaps)
        distinct = np.unique(times.values)
        opening = learn_opening_times(distinct, min(stride, DAY), options.timezone, chance, exceptions=not options.fill)
        if opening is not None:
            learned = f"{_alias_of(opening.step)}; {opening}"
            if on_working_days and len(opening.slots) == 5:
                return TRADING_DAYS
            if len(opening.slots) * opening.step != WEEK and _consecutive(times, learned) > _consecutive(times, plain):
                return learned
    if on_working_days and gaps.max() > 2.5 * DAY and _consecutive(times, TRADING_DAYS) >= 0.5:
        return TRADING_DAYS
    return plain


def find_step(gaps: np.ndarray) -> int | None:
    """The step that the gaps are whole numbers of: the commonest gap, or in sparse data their common divisor."""
    step, usual = _mode(gaps), float(np.median(gaps))
    is_common = np.mean(gaps == step) >= 0.5
    if not is_common:
        # A logger that sleeps between readings drifts, so no two of its gaps need be equal.
        units = (unit for unit in NANOSECONDS.values() if abs(usual - round(usual / unit) * unit) <= 0.02 * usual)
        if _share_uneven(gaps / (rounded := round(usual / (unit := next(units, 1))) * unit)) == 0:
            return rounded
    if (uneven := _share_uneven(gaps / step)) == 0 or (is_common and uneven <= _UNEVEN):
        return step
    divisor = int(np.gcd.reduce(gaps))
    return divisor if divisor * _SPARSEST >= usual else step if uneven <= _UNEVEN else None


def closed_rows(times: np.ndarray, frequency: str | None) -> np.ndarray:
    """Whether each time lies outside the frequency's opening times."""
    opening = opening_times(frequency)
    return np.zeros(len(times), dtype=bool) if opening is None else np.asarray(opening.positions(times) % 1 != 0)


def are_exceptions(times: np.ndarray, closed: np.ndarray) -> bool:
    """Whether the rows outside the opening times are so few, or so long ago, that those times still hold."""
    late = closed[times > times.max() - np.timedelta64(CUT_WEEKS, "W")]
    return any(part.sum() <= max(_EXCEPTIONS * len(part), len(part) > 4) for part in (closed, late))


def is_uneven(steps: np.ndarray) -> bool:
    return len(steps) > 0 and _share_uneven(steps) > _UNEVEN


def _contradiction(times: Times, frequency: str, *, sparse: bool) -> str | None:
    """How the times fail to have the frequency, if they do."""
    if differing := other_step(times.one(int(times.sizes.argmax())).values, frequency, sparse=sparse):
        return f"its times are {differing[0]} apart, not {differing[1]}"
    if not are_exceptions(times.values, closed := closed_rows(times.values, frequency)):
        return f"{closed.sum():,} of its {len(times.values):,} rows are outside those opening times"
    steps = times.steps(frequency)
    if not opening_times(frequency) and len(steps) and (is_uneven(steps) or np.mean(steps == 0) > 0.02):
        return "its rows are not whole steps apart"
    return None


def _completed(times: Times, wanted: str, options: ReadOptions) -> str:
    """A given step with the anchor and the opening times that the data shows. With --fill, every step is open."""
    if ";" in wanted or not options.is_given("frequency") or (found := infer_frequency(times, options)) is None:
        return wanted
    if opening_times(found) or found == TRADING_DAYS:
        has_same_step = mean_step(wanted) == (DAY if found == TRADING_DAYS else mean_step(found))
        return found if has_same_step and not options.fill and options.aggregate not in ("sum", "count") else wanted
    return found if mean_step(found) == mean_step(wanted) else wanted


def _of_other_steps(times: Times, options: ReadOptions) -> dict[int, str]:
    """The regular series whose steps are shorter than most series' steps, or all of them longer."""
    gaps = pd.Series(times.gaps(times.values.view(np.int64)).astype(float))
    if len(times.starts) < 2 or gaps.min() == gaps.max():
        return {}
    owners = np.repeat(np.arange(len(times.starts)), times.sizes - 1)
    each = gaps.groupby(owners).agg(["median", "min", "size"])
    # One gap may be a weekend or a missing row; it takes a few to show a frequency, and more where rows are sparse.
    each = each[each["size"] >= (8 if options.fill else 2)]
    typical, own = each["median"].quantile(0.5, interpolation="lower"), {}
    for series in each.index[(each["median"] < 0.6 * typical) | (each["min"] > 1.5 * typical)]:
        frequency = infer_frequency(one := times.one(series), options, CHANCE / len(each))
        if frequency and _consecutive(one, frequency) >= _CONSECUTIVE:
            own[int(series)] = frequency
    return own


def _of_other_opening_times(times: Times, usual: np.ndarray, frequency: str, options: ReadOptions) -> dict[int, str]:
    """The series whose gaps are mostly explained by opening times of their own."""
    if mean_step(frequency) >= 2 * DAY:
        return {}
    owners = np.repeat(np.arange(len(times.starts)), times.sizes - 1)
    places = positions(times.values, frequency)
    irregular = np.bincount(owners, times.gaps(places) != 1, len(times.starts))
    # A time that is closed comes round at least once in each week's worth of rows.
    week = len(opening.slots) if (opening := opening_times(frequency)) else WEEK / mean_step(frequency)
    candidates = usual & (irregular >= np.maximum(times.sizes // week - 1, 2))
    if irregular.any() and week % 1 == 0:
        # Learning is slow, and most series with gaps merely miss some rows.
        candidates &= _usual_times_of_week(times, places, int(week), np.inf) < week
        for weeks in (CUT_WEEKS, 3 * CUT_WEEKS):
            is_long = usual & (irregular >= CUT_WEEKS - 1) & (times.sizes > weeks * week)
            candidates |= is_long & (_usual_times_of_week(times, places, int(week), weeks) < week)
    learned: dict[bytes, str | None] = {}
    own = {}
    for series in np.flatnonzero(candidates):
        one = times.one(int(series))
        if (key := one.values.tobytes()) not in learned:
            found = infer_frequency(one, options, CHANCE / len(usual))
            is_limited = found == TRADING_DAYS or opening_times(found)
            is_better = _consecutive(one, found) > max(_consecutive(one, frequency), _CONSECUTIVE)
            learned[key] = found if is_limited and is_better and len(one.values) >= 10 else None
        if found := learned[key]:
            own[int(series)] = found
    return own


def _of_earlier_opening_times(times: Times, usual: np.ndarray, frequency: str, options: ReadOptions) -> dict[int, str]:
    """The series that ended before the opening times were cut, and so never kept the later ones."""
    if not (closed := closed_rows(times.values, frequency)).any():
        return {}
    ends, lately = times.values[times.starts + times.sizes - 1], np.timedelta64(LATELY, "D")
    is_late = times.values > np.repeat(ends, times.sizes) - lately
    late = np.add.reduceat(closed & is_late, times.starts, dtype=np.int64)
    ended = np.flatnonzero(usual & (late >= 2) & (ends < ends.max() - lately))
    found = {int(series): infer_frequency(times.one(int(series)), options, CHANCE / len(usual)) for series in ended}
    return {series: own for series, own in found.items() if own}


def _usual_times_of_week(times: Times, places: np.ndarray, week: int, weeks: float) -> np.ndarray:
    """For each series, how many of the `week` steps of a week occur more than rarely in its last `weeks` of rows."""
    series = np.repeat(np.arange(len(times.starts)), times.sizes)
    is_late = (times.starts + times.sizes)[series] - np.arange(len(series)) <= weeks * week
    keys, counts = np.unique((series * week + np.rint(places).astype(np.int64) % week)[is_late], return_counts=True)
    most = pd.Series(counts).groupby(keys // week).transform("max").to_numpy()
    return np.bincount(keys // week, counts >= RARE * most)


def _consecutive(times: Times, frequency: str | None) -> float:
    """The share of rows that lie one step after the row before. A row at a closed time skips no step either."""
    if frequency and opening_times(frequency):
        return float(np.mean(times.steps(frequency) <= 1))
    return 0.0 if frequency is None else float(np.mean(np.abs(times.steps(frequency) - 1) <= 0.1))


def _share_uneven(steps: np.ndarray) -> float:
    return float(np.mean(np.abs(steps - np.rint(steps)) > 0.1))


def _mode(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def weekdays_of(times: np.ndarray) -> np.ndarray:
    return np.asarray((times.view(np.int64) // DAY + 3) % 7)  # 1970 began on a Thursday


def _by_months(times: Times) -> str | None:
    times = times.only(times.sizes > 1)
    days = times.values.astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    ticks = months.astype(np.int64)
    day = (days - months).astype(np.int64) + 1
    at_end = (days + 1).astype("datetime64[M]") != months
    gaps = times.gaps(days.astype(np.int64))
    anchored = at_end.all() or (day == day[0]).all()
    equal_gaps = np.mean(gaps == _mode(gaps))
    if not anchored and equal_gaps > 0.9 and _mode(gaps) % 7 == 0:
        return None  # every two or four weeks
    if np.median(gaps) <= 17:
        anchors = np.unique(np.where(at_end, 31, day))
        return ("SME" if anchors[-1] == 31 else "SMS") if len(anchors) == 2 else None
    apart = times.gaps(ticks)
    # A meter is read on any day of its month.
    is_read_monthly = apart.min() in (1, 3, 6, 12) and np.mean(apart == apart.min()) > 0.9 > equal_gaps
    if np.mean(apart == 0) > 0.02 or not (anchored or np.ptp(day) <= 10 or is_read_monthly):
        return None
    step = find_step(apart[apart > 0]) or 1
    working = not anchored and (weekdays_of(times.values) < 5).all() and (day.min() > 24 or day.max() < 5)
    ends = at_end.all() or (working and day.min() > 24)
    length, unit = (12, "Y") if step % 12 == 0 else (3, "Q") if step % 3 == 0 else (1, "M")
    month = _mode(ticks % length) + (12 - length if ends else 0)
    anchor = f"-{_MONTH_NAMES[month]}" if length > 1 else ""
    return _alias(step // length, f"{'B' * int(working)}{unit}{'E' if ends else 'S'}{anchor}")


def _alias_of(step: int, weekday: str = "") -> str:
    unit = next(unit for unit, length in NANOSECONDS.items() if step % length == 0)
    return _alias(step // NANOSECONDS[unit], unit + weekday * (unit == "W"))


def _alias(multiple: int, unit: str) -> str:
    return unit if multiple == 1 else f"{multiple}{unit}"
