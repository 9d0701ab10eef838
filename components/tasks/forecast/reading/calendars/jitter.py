"""Round time stamps that a logger or a spreadsheet wrote a little off the regular times that they stand for."""

import numpy as np

from seqarena.components.data.calendars.opening_times import DAY, MINUTE, SECOND

_UNITS = (
    DAY,
    *(minutes * MINUTE for minutes in (60, 30, 15, 10, 5, 2, 1)),
    *(seconds * SECOND for seconds in (30, 15, 10, 5, 2, 1)),
    *(milliseconds * 10**6 for milliseconds in (500, 250, 100, 10)),
)
_NEAR = 0.2  # of a unit
_MOST = 0.98
_CHANCE = 1e-3
_SAMPLE = 5_000


def without_jitter(times: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
    """The times of series on the coarsest grid that nearly all are close to, or `times` itself if there is none.

    Each series is in order of time, begins at one of the rows `starts`, and may have a phase of its own.
    """
    if times.dtype.kind != "M" or len(times) < 2:
        return times
    ticks, starts = times.view(np.int64), np.zeros(1, np.int64) if starts is None else starts
    if not (ticks % (5 * MINUTE)).any():
        return times  # such times are meant, however they are spaced
    sizes = np.diff(starts, append=len(ticks))
    elapsed = ticks - np.repeat(ticks[starts], sizes)
    gaps = np.delete(np.diff(ticks), starts[1:] - 1)
    # Equal gaps are the step itself, except that a spreadsheet's hour may be some milliseconds too long.
    if not len(gaps) or (gaps.min() == gaps.max() and (gaps[0] < MINUTE or gaps[0] % SECOND == 0)):
        return times
    for unit in _UNITS:
        if not (elapsed % unit).any():
            break
        # A sample rules out most units, so that a long file is not searched once for each.
        if np.mean(np.abs(_remainder(gaps[:_SAMPLE], unit)) <= 2 * _NEAR * unit) < 2 * _MOST - 1:
            continue
        drift = _remainder(elapsed, unit)
        phases = (np.add.reduceat(drift.astype(np.float64), starts) / sizes).astype(np.int64)
        errors = np.abs(drift - np.repeat(phases, sizes))
        spread, near = float(np.quantile(errors, _MOST, method="higher")), errors <= _NEAR * unit
        if spread > _NEAR * unit or (2 * spread / unit) ** len(gaps) > _CHANCE:
            continue
        origins = _rounded(ticks[starts] + phases, max(1.5 * spread, min(unit / 10, 45 * SECOND)), unit)
        moved = np.where(near, np.repeat(origins, sizes) + elapsed - drift, ticks)
        # Readings that would fall together are on a finer grid, unless a few rows are simply there twice.
        if np.mean((np.delete(np.diff(moved), starts[1:] - 1) == 0) & (gaps > 0)) <= 1 - _MOST:
            return moved.view("datetime64[ns]")
    return times


def _remainder(ticks: np.ndarray, unit: int) -> np.ndarray:
    return np.asarray((ticks + unit // 2) % unit - unit // 2)


def _rounded(ticks: np.ndarray, tolerance: float, coarsest: int) -> np.ndarray:
    """For each time, the roundest one within `tolerance`."""
    rounded = ticks
    for unit in (unit for unit in reversed(_UNITS) if unit <= coarsest):
        off = _remainder(ticks, unit)
        rounded = np.where(np.abs(off) <= tolerance, ticks - off, rounded)
    return rounded
