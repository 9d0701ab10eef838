"""Learn opening times: the weekdays and times of day that lack a row too regularly for it to be chance."""

from typing import NamedTuple

import numpy as np

from seqarena.components.data.calendars.opening_times import DAY, SECOND, WEEK, OpeningTimes, wall_clock

CHANCE = 0.02
"""How often a time that is merely missing may be taken for closed."""
RARE = 0.2
"""A time that has a row in less than this share of weeks may be closed."""
CUT_WEEKS = 4
"""How long a time that used to be open must lack its rows to be closed. A holiday is shorter."""
LATELY = 14
"""A time with two rows in this many last days is open."""

# One for each common rule of daylight saving. A zone with the same rule differs only by a constant.
_ZONES = ("Europe/Berlin", "America/New_York", "Australia/Sydney", "Pacific/Auckland")


class _Tally(NamedTuple):
    """How often each time had a row, and how often it came round."""

    found: np.ndarray
    possible: np.ndarray


def learn_opening_times(
    times: np.ndarray, step: int, zone: str | None, chance: float = CHANCE, *, exceptions: bool = True
) -> OpeningTimes | None:
    """The times of the week that are open, for distinct, rising `times` that are usually `step` apart.

    With `exceptions`, a time that has a row only once in a while, such as an open Sunday, counts as closed. So does
    one whose rows stopped part-way through.
    """
    zone = zone if zone and step < DAY else _zone_of(times, zone)
    days, clocks = np.divmod(wall_clock(times, zone), DAY)
    if step == DAY:
        clocks = np.zeros_like(clocks)
    seen, counts = np.unique(clocks, return_counts=True)
    if step % SECOND or (seen % SECOND).any() or len(seen) > len(times) / 1.5:
        return None
    grid = np.union1d(seen, np.arange(seen[counts.argmax()] % step, DAY, step)) if DAY % step == 0 else seen
    slots, lately = np.searchsorted(grid, clocks), days > days[-1] - LATELY
    by_day, by_time = _tallies(days, slots, len(grid))
    recent = _tallies(days[lately], slots[lately], len(grid))[1].found

    # Days come first, so that a holiday does not count against the hours of its weekday.
    weekdays, passed = by_day
    rare, absence = _rare(weekdays, passed, recent.max(1), exceptions)
    closed = _beyond_chance(rare, weekdays, passed, absence, chance)
    # A free weekend, or a free Sunday beside opening hours, is so common that one week shows it.
    is_free = (weekdays == 0) & (passed > 0)
    if is_free[6] and (is_free[5] or len(seen) < 0.8 * len(grid)) and absence < RARE:
        closed[5:] |= is_free[5:]

    is_open = np.tile(~closed[:, None], len(grid))
    if step < DAY:
        found, possible = by_time.found * is_open, by_time.possible * is_open
        rare, absence = _rare(found, possible, recent, exceptions)
        is_open &= ~_beyond_chance(np.asarray(rare.all(0)), found.sum(0), possible.sum(0), absence, chance)
        is_open &= ~_beyond_chance(rare & is_open, found, possible, absence, chance)
    for row in _starts_of_last_weeks(days) if exceptions else []:
        late_days, late_times = _tallies(days[row:], slots[row:], len(grid))
        is_open[_were_cut(by_day, late_days, np.asarray(is_open.any(1)), recent.max(1), chance)] = False
        if step < DAY:
            whole, late = (_Tally(*(np.array(tally) * is_open).sum(1)) for tally in (by_time, late_times))
            are_tested = (is_open & (late_times.possible >= CUT_WEEKS)).any(0)
            is_open[:, _were_cut(whole, late, are_tested, (recent * is_open).max(0), chance)] = False
            is_open &= ~_were_cut(by_time, late_times, is_open, recent, chance)
    day, slot = np.nonzero(is_open)
    return OpeningTimes(day * DAY + grid[slot], step, zone) if len(day) else None


def _zone_of(times: np.ndarray, given: str | None) -> str | None:
    """The zone on whose clocks times in UTC recur best from week to week. None if no clock change shows."""

    def counts(zone: str | None) -> np.ndarray:
        return np.unique(wall_clock(times, zone) % WEEK, return_counts=True)[1]

    if len(np.unique(times.view(np.int64) % DAY)) == 1:
        return None
    each = {zone: counts(zone) for zone in (None, *([given] if given else _ZONES))}
    # A real clock change spreads the rows over more times of the week. Missing rows favour a zone only by chance.
    zones = (zone for zone in each if zone is None or len(each[zone]) < len(each[None]))
    return max(zones, key=lambda zone: int(np.square(each[zone]).sum()))


def _tallies(days: np.ndarray, slots: np.ndarray, width: int) -> tuple[_Tally, _Tally]:
    """By weekday, in the weeks with any row. Then by [weekday, time of day], on the days with any."""
    dates, span = days[np.append(True, np.diff(days) > 0)], np.arange(days[0], days[-1] + 1)
    weekdays = np.bincount(dates % 7, minlength=7)
    passed = np.bincount(span[np.isin(span // 7, dates // 7)] % 7, minlength=7)
    found = np.bincount(days % 7 * width + slots, minlength=7 * width).reshape(7, width)
    possible = np.tile(weekdays[:, None], width)
    possible[days[0] % 7, : slots[0]] -= 1
    possible[days[-1] % 7, slots[-1] + 1 :] -= 1
    return _Tally(weekdays, passed), _Tally(np.minimum(found, possible), possible)


def _starts_of_last_weeks(days: np.ndarray) -> np.ndarray:
    """The rows at which ever longer last parts of the data begin."""
    weeks = np.rint(CUT_WEEKS * 1.25 ** np.arange(30))
    rows = np.unique(np.searchsorted(days, days[-1] - 7 * weeks))[::-1]
    return rows[rows > 0]


def _were_cut(whole: _Tally, late: _Tally, is_open: np.ndarray, recent: np.ndarray, chance: float) -> np.ndarray:
    """The open times that lack too many rows in the `late` part, given their own past and the other times there."""
    rare, absence = _rare(late.found * is_open, late.possible * is_open, recent, exceptions=True)
    before = (whole.found - late.found + 1) / (whole.possible - late.possible + 2)
    rare &= is_open & (late.possible >= CUT_WEEKS)
    # A stricter level, since several parts are tested and absences come in runs.
    return _beyond_chance(rare, *late, np.maximum(1 - before, absence), chance / 10)


def _rare(found: np.ndarray, possible: np.ndarray, recent: np.ndarray, exceptions: bool) -> tuple[np.ndarray, float]:
    """The times that may be closed, and the chance that any other lacks its row."""
    rare = found == 0
    if exceptions and (~rare).any():
        usual = np.quantile(found[~rare] / possible[~rare], 0.75)
        if usual > 1 - RARE:
            rare |= (found < RARE * usual * possible) & (recent < 2)  # hours that were just extended are open
    return rare, float((possible[~rare].sum() - found[~rare].sum() + 1) / (possible[~rare].sum() + 2))


def _beyond_chance(
    rare: np.ndarray, found: np.ndarray, possible: np.ndarray, absence: float | np.ndarray, chance: float
) -> np.ndarray:
    """A binomial test of each rare time that came round at least twice, with Benjamini and Hochberg's threshold."""
    closed = rare & (possible >= 2)
    if closed.any():
        from scipy.special import bdtr

        chances = bdtr(found[closed], possible[closed], 1 - np.broadcast_to(absence, rare.shape)[closed])
        ranked = np.sort(chances)
        passing = ranked[ranked <= chance * np.arange(1, len(ranked) + 1) / rare.size]
        closed[closed] = chances <= passing.max(initial=-1.0)
    return np.asarray(closed)
