"""Lag features: turn excerpts of series into table rows for the tree model.

A row describes one step to forecast, as seen from a cutoff: the origin for a direct forecast, the step before for a
recursive one. Every value is measured from the row's base, the latest value at the step's phase, in units of the
excerpt's own seasonal changes. So one model serves series of any level and scale.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqarena.components.tasks.forecast.data.series import Floats, Ints, fill_forward
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.scaling import relative

_PHASE_LAGS = 8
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
    wanted = max(_PHASE_LAGS * spec.season, _LONG_LAGS * longest, _MIN_REACH)
    return min(wanted, max(_MAX_REACH, 2 * spec.season, longest + spec.season)) + spec.season


class Rows(NamedTuple):
    """[batch, steps, ...]"""

    base: Floats
    features: Floats


class _View(NamedTuple):
    """Indices into a path, [batch, steps]: the step to forecast, its base, and the first step that is not known."""

    target: Ints
    anchor: Ints
    cutoff: Ints
    base: Floats


class LagFeatureBuilder:
    """Scaled histories, padded by one horizon. A recursive forecast writes each step into the padding."""

    def __init__(self, spec: ForecastSpec, history: Floats, log: NDArray[np.bool_]) -> None:
        self.spec, self.origin = spec, history.shape[1]
        season = spec.season
        self.log = log[:, None] & ~(history <= 0).any(1, keepdims=True)
        self.last = fill_forward(history)[:, -1:]
        level = relative(history, self.last, self.log)
        changes = level[:, season:] - level[:, :-season]
        # A season that repeats exactly has zero seasonal changes, so the scale has a floor from one-step changes.
        self.scale = np.fmax(_size(changes), _LEAST_SCALE * _size(np.diff(level)))
        self.usable = (self.scale[:, 0] > 0) & ((~np.isnan(changes)).sum(1) >= 2)
        self.scale[~self.usable] = 1.0
        level, changes = level / self.scale, changes / self.scale
        self.traits = np.hstack(list(self._traits(level, changes)))
        self.values = np.pad(_fill(level, season), ((0, 0), (0, spec.horizon)), constant_values=np.nan)
        self._sums, self._each = _Sums(self.values), np.arange(len(history))[:, None]

    def scaled(self, future: Floats) -> Floats:
        return np.asarray(relative(future, self.last, self.log) / self.scale)

    def unscaled(self, values: Floats) -> Floats:
        """[batch, steps] in the user's units."""
        change = values * self.scale
        return np.where(self.log, self.last * np.exp(np.minimum(change, _MAX_LOG_CHANGE)), self.last + change)

    def extend(self, step: int, values: Floats) -> None:
        """Write `values`, [batch, steps], into the horizon from `step` on, as if they had been observed."""
        start = self.origin + step
        self.values[:, start : start + values.shape[1]] = values
        self._sums.update(self.values, start, start + values.shape[1])

    def anchors(self, steps: Ints, *, recursive: bool) -> Ints:
        """The index of each step's base."""
        season = self.spec.season
        return np.asarray(self.origin + steps - season * (1 if recursive else steps // season + 1))

    def rows(self, steps: Ints, *, recursive: bool) -> Rows:
        """The rows for `steps`, [batch, steps], counted from the origin."""
        season = self.spec.season
        target, anchor = self.origin + steps, self.anchors(steps, recursive=recursive)
        cutoff = target if recursive else np.full_like(target, self.origin)
        base = np.where(np.isnan(base := self._at(anchor)), self._at(cutoff - 1), base)
        view = _View(target, anchor, cutoff, base)
        guesses = [*self._by_phase(view), *self._by_trend(view), *self._by_long_seasons(view)]
        features = [np.stack(guesses, axis=-1).clip(-_CLIP, _CLIP), self.traits[:, None].repeat(steps.shape[1], axis=1)]
        if not recursive:
            features.append(np.stack([steps, steps % season], axis=-1))
        return Rows(base, np.concatenate(features, axis=-1))

    def _by_phase(self, view: _View) -> Iterator[Floats]:
        """Features that estimate the change from the base, from the same phase of earlier seasons."""
        season, (target, anchor, cutoff, base) = self.spec.season, view
        cycles = (target - anchor) // season
        phase = np.stack([self._at(anchor - lag * season) - base for lag in range(_PHASE_LAGS)], axis=-1)
        yield from np.moveaxis(phase[..., 1:], -1, 0)
        yield from (_mean(phase[..., :3]), _mean(phase), cycles * phase[..., 1], cycles * phase[..., 3] / 3)
        yield _mean(np.abs(np.diff(phase[..., :4])))
        if season > 1:
            levels = np.stack([self._sums.mean(cutoff - lag * season, season) for lag in range(_PHASE_LAGS)], axis=-1)
            shape = phase - levels + levels[..., :1]
            yield from (_mean(shape[..., :3]), _mean(shape), _mean(np.abs(shape - _mean(shape)[..., None])))
            yield from (levels[..., 0] - base, self._at(cutoff - 1) - base, self._at(anchor - 1) - base)
            yield np.where(anchor + 1 < cutoff, self._at(anchor + 1), np.nan) - base

    def _by_trend(self, view: _View) -> Iterator[Floats]:
        """Trend features: how the latest values differ from those a season before."""
        season, (target, anchor, cutoff, _), mean = self.spec.season, view, self._sums.mean
        cycles, ahead = (target - anchor) // season, target - cutoff + 1
        for span in (1, 2, 4, 7) if season > 1 else (2, 4, 8, 16, 32):
            yield cycles * (mean(cutoff, span * season) - mean(cutoff - season, span * season))
            yield mean(cutoff, span * season) - mean(cutoff, season)
        if season > 1:
            lags = (*range(1, _RECENT + 1), season + 1)
            latest = [self._at(cutoff - lag) - self._at(cutoff - lag - season) for lag in lags]
            yield from (*latest, latest[0] / np.sqrt(ahead), latest[0] / ahead)
            yield cycles * (mean(cutoff, 2) - mean(cutoff - season, 2))

    def _by_long_seasons(self, view: _View) -> Iterator[Floats]:
        """Features from the same point of earlier long cycles, such as weeks: raw, and shifted to now in three ways."""
        season, (target, anchor, cutoff, base), at, mean = self.spec.season, view, self._at, self._sums.mean
        for long in self.spec.long_seasons:
            back = [((target - cutoff) // long + 1 + lag) * long for lag in range(_LONG_LAGS)]
            then = np.stack([at(target - lag) - base for lag in back], axis=-1)
            from_base = then + np.stack([at(anchor) - at(anchor - lag) for lag in back], axis=-1)
            from_last = then + np.stack([at(cutoff - 1) - at(cutoff - 1 - lag) for lag in back], axis=-1)
            from_level = then + np.stack([mean(cutoff, season) - mean(cutoff - lag, season) for lag in back], axis=-1)
            for guesses in (then, from_base, from_last, from_level):
                yield from (guesses[..., 0], _mean(guesses))
            yield from (from_last[..., 0] / (target - cutoff + 1), np.median(then, axis=-1))

    def _at(self, places: Ints) -> Floats:
        return np.where(places >= 0, self.values[self._each, np.maximum(places, 0)], np.nan)

    def _traits(self, level: Floats, changes: Floats) -> Iterator[Floats]:
        """Features of each whole excerpt, such as the error that each simple rule would have had on it."""
        season = self.spec.season
        yield self.log.astype(np.float64)
        yield np.where(self.log, 1, self.last) / self.scale
        yield (~np.isnan(changes)).mean(1, keepdims=True)
        yield _size(changes[:, -max(season, 4) :])
        yield _size(changes[:, -max(3 * season, 12) :])
        yield _mean(changes)[:, None]
        yield _size(level - _mean(level)[:, None])
        yield _size(np.diff(changes))
        yield _mean(np.where(np.isnan(changes), np.nan, changes == 0))[:, None]
        if season > 1:
            yield _size(np.diff(level))
            yield _size(changes[:, season:] - changes[:, :-season])
        for long in self.spec.long_seasons:
            yield _size(level[:, long:] - level[:, :-long])
            yield _size(changes[:, long:] - changes[:, :-long])


class _Sums:
    """Running totals, so that a mean over any span costs two look-ups."""

    def __init__(self, values: Floats) -> None:
        self.totals, self.counts = np.zeros((2, len(values), values.shape[1] + 1))
        self.update(values, 0, values.shape[1])

    def update(self, values: Floats, start: int, end: int) -> None:
        known = ~np.isnan(values[:, start:end])
        for sums, terms in ((self.totals, np.where(known, values[:, start:end], 0)), (self.counts, known)):
            sums[:, start + 1 : end + 1] = sums[:, start, None] + np.cumsum(terms, axis=1)

    def mean(self, end: Ints, width: int) -> Floats:
        """The mean of the `width` steps before `end`; NaN unless all of them lie inside the series."""
        rows, start, end = np.arange(len(end))[:, None], np.maximum(end - width, 0), np.maximum(end, 0)
        whole = self.counts[rows, end] - self.counts[rows, start] == width
        return np.where(whole, (self.totals[rows, end] - self.totals[rows, start]) / width, np.nan)


def _fill(values: Floats, season: int) -> Floats:
    """Gaps filled from the same phase of an earlier season, else from the step before."""
    if not np.isnan(values).any():
        return values
    padded = np.pad(values, ((0, 0), (-values.shape[1] % season, 0)), constant_values=np.nan)
    by_phase = fill_forward(padded.reshape(len(values), -1, season), axis=1)
    return fill_forward(by_phase.reshape(len(values), -1)[:, -values.shape[1] :])


def _mean(values: Floats) -> Floats:
    """The mean over the last axis, ignoring NaN; NaN where nothing is known."""
    known = ~np.isnan(values)
    count = known.sum(-1)
    return np.asarray(np.where(known, values, 0).sum(-1) / np.where(count > 0, count, np.nan))


def _size(values: Floats) -> Floats:
    return _mean(np.abs(values))[:, None]
