"""Learn opening times: the weekdays and times of day that lack a row too regularly for it to be chance."""

import numpy as np

from seqarena.components.data.calendar import DAY, SECOND
from seqarena.components.data.opening_times import OpeningTimes, wall_clock

CHANCE = 0.02
"""How often a time that is merely missing may be taken for closed."""
RARE = 0.2
"""A time that has a row in less than this share of weeks may be closed."""

_WEEK = 7 * DAY
# One for each common rule of daylight saving. A zone with the same rule differs only by a constant.
_ZONES = ("Europe/Berlin", "America/New_York", "Australia/Sydney", "Pacific/Auckland")
_LATELY = 14  # days


def learn_opening_times(
    times: np.ndarray, step: int, zone: str | None, chance: float = CHANCE, *, exceptions: bool = True
) -> OpeningTimes | None:
    """The times of the week that are open, for distinct, rising `times` that are usually `step` apart.

    With `exceptions`, a time that has a row only once in a while, such as an open Sunday, counts as closed.
    """
    zone = zone if zone and step < DAY else _zone_of(times, zone)
    days, clocks = np.divmod(wall_clock(times, zone), DAY)
    if step == DAY:
        clocks = np.zeros_like(clocks)
    seen, counts = np.unique(clocks, return_counts=True)
    if step % SECOND or (seen % SECOND).any() or len(seen) > len(times) / 1.5:
        return None
    grid = np.union1d(seen, np.arange(seen[counts.argmax()] % step, DAY, step)) if DAY % step == 0 else seen
    lately = days > days[-1] - _LATELY
    found, possible, dates = _tallies(days, np.searchsorted(grid, clocks), len(grid))
    recent = _tallies(days[lately], np.searchsorted(grid, clocks[lately]), len(grid))[0]

    # Days come first, so that a holiday does not count against the hours of its weekday.
    weekdays = np.bincount(dates % 7, minlength=7)
    span = np.arange(days[0], days[-1] + 1)
    passed = np.bincount(span[np.isin(span // 7, dates // 7)] % 7, minlength=7)
    rare, absence = _rare(weekdays, passed, recent.max(1), exceptions)
    closed = _beyond_chance(rare, weekdays, passed, absence, chance)
    # A free weekend, or a free Sunday beside opening hours, is so common that one week shows it.
    is_free = (weekdays == 0) & (passed > 0)
    if is_free[6] and (is_free[5] or len(seen) < 0.8 * len(grid)) and absence < RARE:
        closed[5:] |= is_free[5:]

    is_open = np.tile(~closed[:, None], len(grid))
    if step < DAY:
        found, possible = found * is_open, possible * is_open
        rare, absence = _rare(found, possible, recent, exceptions)
        is_open &= ~_beyond_chance(np.asarray(rare.all(0)), found.sum(0), possible.sum(0), absence, chance)
        is_open &= ~_beyond_chance(rare & is_open, found, possible, absence, chance)
    day, slot = np.nonzero(is_open)
    return OpeningTimes(day * DAY + grid[slot], step, zone) if len(day) else None


def _zone_of(times: np.ndarray, given: str | None) -> str | None:
    """The zone on whose clocks times in UTC recur best from week to week. None if no clock change shows."""

    def recurrence(zone: str | None) -> int:
        return int(np.square(np.unique(wall_clock(times, zone) % _WEEK, return_counts=True)[1]).sum())

    if len(np.unique(times.view(np.int64) % DAY)) == 1:
        return None
    return max((None, *([given] if given else _ZONES)), key=recurrence)


def _tallies(days: np.ndarray, slots: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[weekday, time of day]: the rows, and the rows that there could be on the days with any. Then those days."""
    dates = np.unique(days)
    found = np.bincount(days % 7 * width + slots, minlength=7 * width).reshape(7, width)
    possible = np.tile(np.bincount(dates % 7, minlength=7)[:, None], width)
    possible[days[0] % 7, : slots[0]] -= 1
    possible[days[-1] % 7, slots[-1] + 1 :] -= 1
    return np.minimum(found, possible), possible, dates


def _rare(found: np.ndarray, possible: np.ndarray, recent: np.ndarray, exceptions: bool) -> tuple[np.ndarray, float]:
    """The times that may be closed, and the chance that any other lacks its row."""
    rare = found == 0
    if exceptions and (~rare).any():
        usual = np.quantile(found[~rare] / possible[~rare], 0.75)
        if usual > 1 - RARE:
            rare |= (found < RARE * usual * possible) & (recent < 2)  # hours that were just extended are open
    return rare, float((possible[~rare].sum() - found[~rare].sum() + 1) / (possible[~rare].sum() + 2))


def _beyond_chance(
    rare: np.ndarray, found: np.ndarray, possible: np.ndarray, absence: float, chance: float
) -> np.ndarray:
    """A binomial test of each rare time that came round at least twice, with Benjamini and Hochberg's threshold."""
    closed = rare & (possible >= 2)
    if closed.any():
        from scipy.special import bdtr

        chances = bdtr(found[closed], possible[closed], 1 - absence)
        ranked = np.sort(chances)
        passing = ranked[ranked <= chance * np.arange(1, len(ranked) + 1) / rare.size]
        closed[closed] = chances <= passing.max(initial=-1.0)
    return np.asarray(closed)
