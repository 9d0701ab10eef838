"""The tree model's table: the lags of excerpts of series, their calendar and their covariates.

A row describes one step to forecast, as seen from a cutoff: the origin for a direct forecast, the step before for a
recursive one. Every value is measured from the row's base, the latest value at the step's phase, in units of the
excerpt's own seasonal changes. So one model serves series of any level and scale.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, fill_by_phase, fill_forward, nanmean
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.panel import PanelSlices, relative, standardised

_PHASE_LAGS = 8
_LONG_LAGS = 3
_RECENT = 4
_MIN_REACH = 64
_MAX_REACH = 1200
_CLIP = 30.0
_LEAST_SCALE = 1e-6
_MAX_LOG_CHANGE = 10.0
_MIN_CYCLES = 3  # with fewer, a position in the cycle would only let the trees memorise the training rows
_PAST_LAGS = 4
# Each field's unit, its cycle, and the days in that. NumPy's weeks start on a Thursday, which is all one to a tree.
_FIELDS = {
    "minute_of_day": ("M8[m]", "M8[D]", 1),
    "day_of_week": ("M8[D]", "M8[W]", 7),
    "day_of_month": ("M8[D]", "M8[M]", 31),
    "day_of_year": ("M8[D]", "M8[Y]", 365),
}


def reach(spec: ForecastSpec) -> int:
    """The steps of history that the rows draw on."""
    longest = max(spec.long_seasons, default=0)
    wanted = max(_PHASE_LAGS * spec.season, _LONG_LAGS * longest, _MIN_REACH)
    return min(wanted, max(_MAX_REACH, 2 * spec.season, longest + spec.season)) + spec.season


def calendar_fields(spec: ForecastSpec, series: Sequence[Series]) -> list[str]:
    """The fields whose cycle is longer than a step, and which a typical series has been through several times."""
    if series[0].time.dtype.kind != "M":
        return []
    days = float(np.median([(one.time[-1] - one.time[0]) / np.timedelta64(1, "D") for one in series]))
    step = days / max(spec.typical_length - 1, 1)
    return [name for name, (_, _, cycle) in _FIELDS.items() if 1.5 * step < cycle <= days / _MIN_CYCLES]


def calendar(fields: Sequence[str], times: np.ndarray) -> Floats:
    """[...] -> [..., fields]; NaN where the time is not known."""
    elapsed = [times.astype(unit) - times.astype(cycle) for unit, cycle, _ in map(_FIELDS.__getitem__, fields)]
    columns = np.reshape([part.astype(np.int64) for part in elapsed], (-1, *times.shape))
    return np.where(np.isnat(times)[..., None], np.nan, np.moveaxis(columns, 0, -1))


class StepIdx(NamedTuple):
    """Indices into a path, [batch, steps]: the step to forecast, its base, and the first step that is not known."""

    target: Ints
    anchor: Ints
    cutoff: Ints
    base: Floats


class FeatureTable:
    """The rows of a batch of origins, for one strategy. `dates` is their `calendar`, [batch, horizon, fields].

    It holds the scaled histories, padded by one horizon. A recursive forecast writes each step into the padding.
    """

    def __init__(self, spec: ForecastSpec, excerpts: PanelSlices, dates: Floats, *, recursive: bool) -> None:
        history, season = excerpts.history, spec.season
        self.spec, self.origin, self.recursive = spec, history.shape[1], recursive
        # Only a recursive forecast takes logs, as its errors compound.
        self.log = recursive & excerpts.transforms[:, :1] & ~(history <= 0).any(1, keepdims=True)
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
        self.dates, self.static = dates, excerpts.static
        self.known = standardised(excerpts.known, spec.covariates_of("known"))
        self.past = fill_forward(standardised(excerpts.past, spec.covariates_of("past")), axis=1)
        self.known_effects = self._effects(self.known[:, : self.origin]) if self.known.size else np.empty(0)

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
        return base, np.concatenate([*self._columns(StepIdx(target, anchor, cutoff, base))], axis=-1, dtype=np.float32)

    def _columns(self, idx: StepIdx) -> Iterator[Floats]:
        """Groups of features, each [batch, steps, columns]."""
        steps = idx.target - self.origin
        estimates = [*self._by_phase(idx), *self._by_trend(idx), *self._by_long_seasons(idx)]
        yield np.stack(estimates, axis=-1).clip(-_CLIP, _CLIP)
        yield self.summaries[:, None].repeat(steps.shape[1], axis=1)
        if not self.recursive:
            yield np.stack([steps, steps % self.spec.season], axis=-1)
        yield np.take_along_axis(self.dates, steps[..., None], axis=1)
        if self.known.size:
            yield from self._known(idx.target, idx.anchor)
        if self.past.size:
            yield from self._past(steps)
        yield self.static[:, None].repeat(steps.shape[1], axis=1)

    def _by_phase(self, idx: StepIdx) -> Iterator[Floats]:
        """Features that estimate the change from the base, from the same phase of earlier seasons."""
        season, (target, anchor, cutoff, base) = self.spec.season, idx
        cycles = (target - anchor) // season
        phase = np.stack([self._at(anchor - lag * season) - base for lag in range(_PHASE_LAGS)], axis=-1)
        yield from np.moveaxis(phase[..., 1:], -1, 0)
        yield from (nanmean(phase[..., :3]), nanmean(phase), cycles * phase[..., 1], cycles * phase[..., 3] / 3)
        yield nanmean(np.abs(np.diff(phase[..., :4])))
        if season > 1:
            levels = np.stack([self._level(cutoff - lag * season, season) for lag in range(_PHASE_LAGS)], axis=-1)
            shape = phase - levels + levels[..., :1]
            yield from (nanmean(shape[..., :3]), nanmean(shape), nanmean(np.abs(shape - nanmean(shape)[..., None])))
            yield from (levels[..., 0] - base, self._at(cutoff - 1) - base, self._at(anchor - 1) - base)
            yield np.where(anchor + 1 < cutoff, self._at(anchor + 1), np.nan) - base

    def _by_trend(self, idx: StepIdx) -> Iterator[Floats]:
        """Trend features: how the latest values differ from those a season before."""
        season, (target, anchor, cutoff, _), mean = self.spec.season, idx, self._level
        cycles, ahead = (target - anchor) // season, target - cutoff + 1
        for span in (1, 2, 4, 7) if season > 1 else (2, 4, 8, 16, 32):
            yield cycles * (mean(cutoff, span * season) - mean(cutoff - season, span * season))
            yield mean(cutoff, span * season) - mean(cutoff, season)
        if season > 1:
            lags = (*range(1, _RECENT + 1), season + 1)
            latest = [self._at(cutoff - lag) - self._at(cutoff - lag - season) for lag in lags]
            yield from (*latest, latest[0] / np.sqrt(ahead), latest[0] / ahead)
            yield cycles * (mean(cutoff, 2) - mean(cutoff - season, 2))

    def _by_long_seasons(self, idx: StepIdx) -> Iterator[Floats]:
        """Features from the same point of earlier long cycles, such as weeks: raw, and shifted to now in three ways."""
        season, (target, anchor, cutoff, base), at, mean = self.spec.season, idx, self._at, self._level
        for long in self.spec.long_seasons:
            back = [((target - cutoff) // long + 1 + lag) * long for lag in range(_LONG_LAGS)]
            then = np.stack([at(target - lag) - base for lag in back], axis=-1)
            from_base = then + np.stack([at(anchor) - at(anchor - lag) for lag in back], axis=-1)
            from_last = then + np.stack([at(cutoff - 1) - at(cutoff - 1 - lag) for lag in back], axis=-1)
            from_level = then + np.stack([mean(cutoff, season) - mean(cutoff - lag, season) for lag in back], axis=-1)
            for estimates in (then, from_base, from_last, from_level):
                yield from (estimates[..., 0], nanmean(estimates))
            yield from (from_last[..., 0] / (target - cutoff + 1), np.median(then, axis=-1))

    def _known(self, target: Ints, anchor: Ints) -> Iterator[Floats]:
        now, then, season = _columns_at(self.known, target), _columns_at(self.known, anchor), self.spec.season
        usual = np.mean(
            [np.nan_to_num(_columns_at(self.known, anchor - lag * season)) for lag in range(_PHASE_LAGS)], axis=0
        )
        yield from (now, then, now - then, _columns_at(self.known, target - 1))
        for change in (now - then, now - usual):
            effects = np.nan_to_num(change) * self.known_effects[:, None]
            yield effects.sum(-1, keepdims=True)

    def _past(self, steps: Ints) -> Iterator[Floats]:
        """Past covariates end at the origin, so even a recursive row reads them as of the origin."""
        origin = np.full_like(steps, self.origin)
        last = _columns_at(self.past, origin - 1)
        yield from (last, last - _columns_at(self.past, origin - 1 - self.spec.season), steps[..., None].astype(float))
        yield from (_columns_at(self.past, origin - lag) for lag in range(2, _PAST_LAGS + 1))
        for delay in sorted({self.spec.horizon, self.spec.season * -(-self.spec.horizon // self.spec.season)}):
            earlier = origin + steps - delay  # the latest that is known at every step
            yield from (
                _columns_at(self.past, earlier),
                _columns_at(self.past, earlier) - _columns_at(self.past, earlier - self.spec.season),
            )

    def _effects(self, covariates: Floats) -> Floats:
        """[batch, columns]: a ridge regression of each excerpt's seasonal changes on its covariates'."""
        season, values = self.spec.season, self.values[:, : self.origin, None]
        x, y = (np.nan_to_num(column[:, season:] - column[:, :-season]) for column in (covariates, values))
        x = x * [len(covariate.categories or ()) <= 2 for covariate in self.spec.covariates_of("known")]  # ordinal
        gram = x.swapaxes(1, 2) @ x + np.eye(x.shape[-1])
        return np.asarray(np.linalg.solve(gram, x.swapaxes(1, 2) @ y)[..., 0])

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


def _columns_at(columns: Floats, places: Ints) -> Floats:
    found = columns[np.arange(len(columns))[:, None], np.maximum(places, 0)]
    return np.where(places[..., None] >= 0, found, np.nan)
