"""Lag features: turn excerpts of series into table rows for the tree model.

A row describes one step to forecast, as seen from a cutoff: the origin for a direct forecast, the step before for a
recursive one. Every value is measured from the row's base, the latest value at the step's phase, in units of the
excerpt's own seasonal changes. So one model serves series of any level and scale.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqarena.components.tasks.forecast.data.series import Flags, Floats, Ints, fill_by_phase, fill_forward, nanmean
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.panel import relative

PHASE_LAGS = 8
_LONG_LAGS = 3
_RECENT = 4
_MIN_REACH = 64
_MAX_REACH = 1200
_CLIP = 30.0
_LEAST_SCALE = 1e-6
_MAX_LOG_CHANGE = 10.0


def reach(spec: ForecastSpec) -> int:
    """The steps of history that the rows draw on."""
    longest = max(spec.long_seasons, default=0)
    wanted = max(PHASE_LAGS * spec.season, _LONG_LAGS * longest, _MIN_REACH)
    return min(wanted, max(_MAX_REACH, 2 * spec.season, longest + spec.season)) + spec.season


class View(NamedTuple):
    """Indices into a path, [batch, steps]: the step to forecast, its base, and the first step that is not known."""

    target: Ints
    anchor: Ints
    cutoff: Ints
    base: Floats


class LagFeatureBuilder:
    """Scaled histories, padded by one horizon. A recursive forecast writes each step into the padding."""

    def __init__(self, spec: ForecastSpec, history: Floats, log: Flags, *, recursive: bool) -> None:
        self.spec, self.origin, self.recursive = spec, history.shape[1], recursive
        season = spec.season
        # Only a recursive forecast takes logs, as its errors compound.
        self.log = recursive & log[:, None] & ~(history <= 0).any(1, keepdims=True)
        self.last = fill_forward(history)[:, -1:]
        level = relative(history, self.last, self.log)
        changes = level[:, season:] - level[:, :-season]
        # A season that repeats exactly has zero seasonal changes, so the scale has a floor from one-step changes.
        self.scale = np.fmax(_size(changes), _LEAST_SCALE * _size(np.diff(level)))
        self.usable = (self.scale[:, 0] > 0) & ((~np.isnan(changes)).sum(1) >= 2)
        self.scale[~self.usable] = 1.0
        level, changes = level / self.scale, changes / self.scale
        self.summaries = np.hstack(list(self._summaries(level, changes)))
        self.values = np.full((len(history), self.origin + spec.horizon), np.nan)
        # Running totals, so that a mean over any span costs two look-ups.
        self._totals, self._counts = np.zeros((2, len(history), self.values.shape[1] + 1))
        self._each = np.arange(len(history))[:, None]
        self.extend(-self.origin, fill_forward(fill_by_phase(level, season)))

    def scaled(self, future: Floats) -> Floats:
        return np.asarray(relative(future, self.last, self.log) / self.scale)

    def unscaled(self, values: Floats) -> Floats:
        """[batch, steps] in the user's units."""
        change = values * self.scale
        return np.where(self.log, self.last * np.exp(np.minimum(change, _MAX_LOG_CHANGE)), self.last + change)

    def extend(self, step: int, values: Floats) -> None:
        """Write `values`, [batch, steps], into the horizon from `step` on, as if they had been observed."""
        start, end = self.origin + step, self.origin + step + values.shape[1]
        self.values[:, start:end], known = values, ~np.isnan(values)
        for sums, terms in ((self._totals, np.where(known, values, 0)), (self._counts, known)):
            sums[:, start + 1 : end + 1] = sums[:, start, None] + np.cumsum(terms, axis=1)

    def rows(self, steps: Ints) -> tuple[Floats, Floats]:
        """The bases, [batch, steps], and the features, [batch, steps, columns], of `steps` after the origin."""
        season, target = self.spec.season, self.origin + steps
        anchor = target - season * (1 if self.recursive else steps // season + 1)
        cutoff = target if self.recursive else np.full_like(target, self.origin)
        base = np.where(np.isnan(base := self._at(anchor)), self._at(cutoff - 1), base)
        return base, np.concatenate([*self._columns(View(target, anchor, cutoff, base))], axis=-1, dtype=np.float32)

    def _columns(self, view: View) -> Iterator[Floats]:
        """Groups of features, each [batch, steps, columns]."""
        steps = view.target - self.origin
        estimates = [*self._by_phase(view), *self._by_trend(view), *self._by_long_seasons(view)]
        yield np.stack(estimates, axis=-1).clip(-_CLIP, _CLIP)
        yield self.summaries[:, None].repeat(steps.shape[1], axis=1)
        if not self.recursive:
            yield np.stack([steps, steps % self.spec.season], axis=-1)

    def _by_phase(self, view: View) -> Iterator[Floats]:
        """Features that estimate the change from the base, from the same phase of earlier seasons."""
        season, (target, anchor, cutoff, base) = self.spec.season, view
        cycles = (target - anchor) // season
        phase = np.stack([self._at(anchor - lag * season) - base for lag in range(PHASE_LAGS)], axis=-1)
        yield from np.moveaxis(phase[..., 1:], -1, 0)
        yield from (nanmean(phase[..., :3]), nanmean(phase), cycles * phase[..., 1], cycles * phase[..., 3] / 3)
        yield nanmean(np.abs(np.diff(phase[..., :4])))
        if season > 1:
            levels = np.stack([self._level(cutoff - lag * season, season) for lag in range(PHASE_LAGS)], axis=-1)
            shape = phase - levels + levels[..., :1]
            yield from (nanmean(shape[..., :3]), nanmean(shape), nanmean(np.abs(shape - nanmean(shape)[..., None])))
            yield from (levels[..., 0] - base, self._at(cutoff - 1) - base, self._at(anchor - 1) - base)
            yield np.where(anchor + 1 < cutoff, self._at(anchor + 1), np.nan) - base

    def _by_trend(self, view: View) -> Iterator[Floats]:
        """Trend features: how the latest values differ from those a season before."""
        season, (target, anchor, cutoff, _), mean = self.spec.season, view, self._level
        cycles, ahead = (target - anchor) // season, target - cutoff + 1
        for span in (1, 2, 4, 7) if season > 1 else (2, 4, 8, 16, 32):
            yield cycles * (mean(cutoff, span * season) - mean(cutoff - season, span * season))
            yield mean(cutoff, span * season) - mean(cutoff, season)
        if season > 1:
            lags = (*range(1, _RECENT + 1), season + 1)
            latest = [self._at(cutoff - lag) - self._at(cutoff - lag - season) for lag in lags]
            yield from (*latest, latest[0] / np.sqrt(ahead), latest[0] / ahead)
            yield cycles * (mean(cutoff, 2) - mean(cutoff - season, 2))

    def _by_long_seasons(self, view: View) -> Iterator[Floats]:
        """Features from the same point of earlier long cycles, such as weeks: raw, and shifted to now in three ways."""
        season, (target, anchor, cutoff, base), at, mean = self.spec.season, view, self._at, self._level
        for long in self.spec.long_seasons:
            back = [((target - cutoff) // long + 1 + lag) * long for lag in range(_LONG_LAGS)]
            then = np.stack([at(target - lag) - base for lag in back], axis=-1)
            from_base = then + np.stack([at(anchor) - at(anchor - lag) for lag in back], axis=-1)
            from_last = then + np.stack([at(cutoff - 1) - at(cutoff - 1 - lag) for lag in back], axis=-1)
            from_level = then + np.stack([mean(cutoff, season) - mean(cutoff - lag, season) for lag in back], axis=-1)
            for estimates in (then, from_base, from_last, from_level):
                yield from (estimates[..., 0], nanmean(estimates))
            yield from (from_last[..., 0] / (target - cutoff + 1), np.median(then, axis=-1))

    def _at(self, places: Ints) -> Floats:
        return np.where(places >= 0, self.values[self._each, np.maximum(places, 0)], np.nan)

    def _level(self, end: Ints, width: int) -> Floats:
        """The mean of the `width` steps before `end`; NaN unless all of them lie inside the series."""
        rows, start, end = self._each, np.maximum(end - width, 0), np.maximum(end, 0)
        whole = self._counts[rows, end] - self._counts[rows, start] == width
        return np.where(whole, (self._totals[rows, end] - self._totals[rows, start]) / width, np.nan)

    def _summaries(self, level: Floats, changes: Floats) -> Iterator[Floats]:
        """Features of each whole excerpt, such as the error that each simple rule would have had on it."""
        season = self.spec.season
        yield self.log.astype(np.float64)
        yield np.where(self.log, 1, self.last) / self.scale
        yield (~np.isnan(changes)).mean(1, keepdims=True)
        yield _size(changes[:, -max(season, 4) :])
        yield _size(changes[:, -max(3 * season, 12) :])
        yield nanmean(changes)[:, None]
        yield _size(level - nanmean(level)[:, None])
        yield _size(np.diff(changes))
        yield nanmean(np.where(np.isnan(changes), np.nan, changes == 0))[:, None]
        if season > 1:
            yield _size(np.diff(level))
            yield _size(changes[:, season:] - changes[:, :-season])
        for long in self.spec.long_seasons:
            yield _size(level[:, long:] - level[:, :-long])
            yield _size(changes[:, long:] - changes[:, :-long])


def _size(values: Floats) -> Floats:
    return nanmean(np.abs(values))[:, None]
