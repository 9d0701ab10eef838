"""Finding a season where no calendar gives one, and measuring how much of a series it explains."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, filled

_MAX_SERIES = 200
_MAX_LENGTH = 4000
_MAX_SEASON = 400
_MIN_LENGTH = 9
_SIGMAS = 4.0  # hundreds of lags are tried, so a peak must stand far above chance
_MIN_PEAK = 0.1
_SURE_PEAK = 0.6  # as high as a clean season gets in a few cycles
_NEARLY_AS_HIGH = 0.7  # of the highest peak: a day is preferred to the week that it divides
_PEAKS_TRIED = 3
_MIN_EXPLAINED = 0.15
_SPANS = (1, 4, 16)

_LONG_SERIES = 60
_LONG_MULTIPLES = 60  # minutes in an hour
_MIN_CYCLES = 3
_MAX_CYCLES = 12
_HARMONICS = 24
_CHANCE = 1e-3  # the false-positive rate: the chance that a series with no long season seems to have one
_MIN_SHARE = 0.2
_MIN_POWER = 0.02  # a long history can prove a cycle that is too faint to matter


def detect_season(histories: Sequence[Floats]) -> int:
    """The cycle that the series share, or 1: the first high peak in the pooled autocorrelation of their changes."""
    sample = [filled(values)[-_MAX_LENGTH:] for values in histories[:: -(-len(histories) // _MAX_SERIES)]]
    sample = [values for values in sample if len(values) >= _MIN_LENGTH]

    @cache
    def explained(season: int) -> float:
        return float(np.mean([_explained(values, season) for values in sample]))

    # One-step changes bury a long, smooth cycle under noise; changes over longer spans bring it out.
    for span in _SPANS:
        for lag in _high_peaks(sample, span)[:_PEAKS_TRIED]:
            season = max(range(lag - lag // 8, lag + lag // 8 + 1), key=explained)
            # Autoregression makes peaks too, but no pattern that keeps its phase.
            if explained(season) > _MIN_EXPLAINED:
                divisors = (part for part in range(2, season + 1) if season % part == 0)
                return next(part for part in divisors if explained(part) >= _NEARLY_AS_HIGH * explained(season))
    return 1


def detect_long_seasons(histories: Sequence[Floats], season: int, candidates: Sequence[int] = ()) -> tuple[int, ...]:
    """Cycles longer than `season` that a good share of the series show, shortest first.

    Only `candidates` are tested, if there are any. A series needs three whole cycles to show one.
    """
    if season < 2 or not len(histories):
        return ()
    sample = [filled(values) for values in histories[:: -(-len(histories) // _LONG_SERIES)]]
    sample = [np.log(v) if v.min() > 0 else v for v in sample if len(v) > _MIN_CYCLES * (season + 1)]
    if not sample:
        return ()
    sample = [_without(values, season) for values in sample]
    searching = not candidates
    if searching:
        candidates = [*range(2 * season, _LONG_MULTIPLES * season + 1, season), detect_season(sample)]
    left = sorted({cycle for cycle in candidates if cycle > season})
    bar = -np.log(_CHANCE / max(len(left), 1))

    def shown(cycle: int, known: Sequence[int]) -> float:
        """The mean evidence for `cycle` beyond the `known` ones; 0 if too few series have enough."""
        evidence = np.array([_evidence(values, cycle, known) for values in sample])
        return float(evidence.mean()) if np.mean(evidence > bar) >= _MIN_SHARE else 0.0

    found = [season]
    while left := [cycle for cycle in left if cycle > found[-1] and shown(cycle, found)]:
        # A search also finds a true cycle's multiples and near misses, but with weaker evidence.
        best = max(left, key=lambda cycle: shown(cycle, found)) if searching else left[0]
        parts = (part for part in left if part < best and best % part == 0 and not shown(best, [*found, part]))
        found.append(next(parts, best))
        sample = [_without(values, found[-1]) for values in sample]
        if searching:
            break  # a drifting pattern also shows at its multiples, so a third cycle must come from a calendar
    return tuple(found[1:])


def seasonal_strength(values: Floats, season: int) -> float | None:
    """The share of the detrended variance that a fixed seasonal pattern explains; None under two seasons."""
    if season < 2 or len(values) < 2 * season + 2:
        return None
    return max(_explained(values, season), 0.0)


def seasonal_pattern(values: Floats, season: int) -> Floats:
    """The mean deviation from the trend at each phase, counted from the first value."""
    detrended, phase = _detrend(values, season)
    pattern = np.bincount(phase, detrended, season) / np.bincount(phase, minlength=season)
    return np.asarray(pattern - pattern.mean())


def _detrend(values: Floats, season: int) -> tuple[Floats, np.ndarray]:
    """Deviations from a centred moving average of one season, and the phase of each."""
    sums = np.concatenate([[0.0], np.cumsum(values - values[0])])
    trend = (sums[season:] - sums[:-season]) / season
    if season % 2 == 0:
        trend = (trend[1:] + trend[:-1]) / 2
    steps = season // 2 + np.arange(len(trend))
    return values[steps] - values[0] - trend, steps % season


def _explained(values: Floats, season: int) -> float:
    """R squared of the phase means, adjusted for degrees of freedom so that a longer season has no advantage."""
    if len(values) < 2 * season + 2:
        return 0.0
    detrended, phase = _detrend(values, season)
    if detrended.std() <= 1e-9 * values.std():
        return 0.0
    means = np.bincount(phase, detrended, season) / np.bincount(phase, minlength=season)
    residual = np.square(detrended - means[phase]).sum() / (len(detrended) - season)
    return float(1 - residual / detrended.var(ddof=1))


def _high_peaks(sample: Sequence[Floats], span: int) -> list[int]:
    changes = [_unit_changes(values, span) for values in sample if len(values) >= _MIN_LENGTH * span]
    changes = [change for change in changes if change.any()]
    if not changes:
        return []
    length = int(np.median([len(change) for change in changes]))
    rows = np.zeros((len(changes), max(map(len, changes))))
    for row, change in zip(rows, changes, strict=True):
        row[-len(change) :] = change
    power = np.square(np.abs(np.fft.rfft(rows, 2 * rows.shape[1]))).mean(0)
    acf = np.fft.irfft(power)[: min(int(length / 2.5), _MAX_SEASON) + 2]

    # Correlated series count as fewer independent ones. Earlier lags add noise, by Bartlett's formula.
    redundancy = np.square(rows @ rows.T).mean()
    noise = np.sqrt(redundancy / length * (1 + 2 * np.square(acf[1 : span + 1]).sum()))
    bar = min(_SIGMAS * noise, _SURE_PEAK)
    peaks = [
        lag
        for lag in range(2 * span, len(acf) - 1)
        if acf[lag] > max(bar, _MIN_PEAK)
        and acf[lag] >= acf[lag - lag // 4 - 1 : lag + lag // 4 + 2].max()
        # Changes that merely persist decay without a trough; a cycle falls before it returns.
        and acf[lag] - acf[span:lag].min() > bar
        and acf[span:lag].min() < acf[lag] / 2
    ]
    return [lag for lag in peaks if acf[lag] >= _NEARLY_AS_HIGH * acf[peaks].max()]


def _unit_changes(values: Floats, span: int) -> Floats:
    """Centred changes with unit norm, so that every series has the same weight; zeros if they never vary."""
    if values.min() > 0:
        values = np.log(values)
    changes = values[span:] - values[:-span]
    size = np.linalg.norm(changes)
    changes = changes - changes.mean()
    norm = np.linalg.norm(changes)
    return np.asarray(changes / norm) if norm > 1e-6 * size else np.zeros_like(changes)


def _without(values: Floats, season: int) -> Floats:
    """The values less their fixed seasonal pattern; zeros if that leaves only rounding errors."""
    if len(values) < 2 * season + 2:
        return values
    rest = values - np.resize(seasonal_pattern(values, season), len(values))
    return rest if np.diff(rest).std() > 1e-9 * np.abs(values).max() else np.zeros_like(rest)


def _evidence(values: Floats, cycle: int, known: Sequence[int]) -> float:
    """Minus the log of the p-value of spectral lines at those harmonics of `cycle` that no `known` season has.

    Each line is compared with the frequencies beside it, so trends, walks and autoregression, whose spectra are smooth,
    give no evidence.
    """
    from scipy.special import gammaincc

    cycles = min((len(values) - 1) // cycle, _MAX_CYCLES)
    if cycles < _MIN_CYCLES:
        return 0.0
    changes = np.diff(values[-cycles * cycle - 1 :])
    if not changes.any():
        return 0.0
    power = np.square(np.abs(np.fft.fft(changes / np.abs(changes).max())))
    harmonics = np.arange(1, min(cycle // 2, _HARMONICS) + 1)
    own = np.all([harmonics * season % cycle != 0 for season in known], axis=0)
    lines = harmonics[own] * cycles
    sides = np.concatenate([np.arange(1 - cycles, 0), np.arange(1, cycles)])
    beside = power[lines[:, None] + sides].sum(1) + 1e-12 * power.sum()
    surprise = len(sides) * np.log1p(power[lines] / beside)  # each is exponentially distributed under chance
    # The size of the cycle in the values rather than in their changes.
    levels = power[1:] / np.square(np.sin(np.pi * np.arange(1, len(power)) / len(power)))
    if not len(lines) or 2 * levels[lines - 1].sum() < _MIN_POWER * levels[cycles - 1 : 1 - cycles].sum():
        return 0.0
    # A smooth cycle has all its power in the first harmonics, and a spiky one spreads it over many.
    counts = np.unique(np.minimum([1, 4, _HARMONICS], len(lines)))
    chance = len(counts) * gammaincc(counts, np.cumsum(surprise)[counts - 1]).min()
    return float(-np.log(np.clip(chance, 1e-300, 1)))
