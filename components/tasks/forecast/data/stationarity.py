"""ADF and KPSS on a series' training part, and the transform that they call for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from arch.unitroot import ADF, KPSS
from arch.utility.exceptions import InfeasibleTestException
from statsmodels.tsa.adfvalues import mackinnonp

from seqarena.components.data.tables.dataset import Transform, TransformName
from seqarena.components.tasks.forecast.data.seasonality import seasonal_strength
from seqarena.components.tasks.forecast.data.series import Floats, filled
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS, TransformFlags

_MAX_LENGTH = 2500
_MIN_LENGTH = 12
_MOST_SHOWN = 500  # series; an ADF test takes about 3 ms, and the p-values of a series up to two more
_NO_NOISE = 1e-16  # a sum of squared residuals of standardised values
_NEARLY_A_WALK = 0.95  # lag-1 autocorrelation
_CLEAR_GAIN = 0.75  # a second difference must cut the error to this share
_LOG_BENEFIT_OF_DOUBT = 0.05  # nats a step
_KPSS_LIMITS = {0.05: 0.461361, 0.01: 0.743459, 0.001: 1.167858}  # exact, where arch's p-value is interpolated
_NAMES = {flags: name for name, flags in TRANSFORMS.items()}


class UnitRootTests(NamedTuple):
    """The p-values of ADF, whose null is a unit root, and of KPSS, whose null is stationarity."""

    adf_p: float | None
    kpss_p: float | None
    stationary: bool


@dataclass(frozen=True)
class Decision:
    """A series' transform and the evidence for it. The `_after` fields test the transformed series."""

    transform: Transform
    reason: str
    adf_p: float | None
    kpss_p: float | None
    adf_p_after: float | None
    kpss_p_after: float | None
    seasonal_strength: float | None


def decide_all(
    series: Mapping[str, Floats], season: int, wanted: TransformName, *, traded: bool, horizon: int
) -> dict[str, Decision]:
    """Choose each series' transform. Of very many, only an evenly spaced sample gets p-values to show."""
    shown = set(np.linspace(0, len(series) - 1, _MOST_SHOWN).round().tolist())
    choose = partial(decide, season=season, wanted=wanted, traded=traded, horizon=horizon)
    return {key: choose(values, shown=place in shown) for place, (key, values) in enumerate(series.items())}


def decide(
    values: Floats,
    season: int,
    wanted: TransformName = "auto",
    *,
    traded: bool = False,
    horizon: int = 1,
    shown: bool = True,
) -> Decision:
    """Choose the transform of one training series. `traded` says that its steps are trading days.

    If the p-values are not `shown`, only the tests that the choice depends on are run.
    """
    positive = not (values <= 0).any()
    # Filling gaps would invent persistence, so only the seasonal measures, which need every phase, see filled values.
    values = values[-max(_MAX_LENGTH, 4 * season) :]
    whole = filled(values)

    @cache
    def tested(flags: TransformFlags) -> UnitRootTests:
        return _test(_apply(values, flags, season), shown)

    strength = seasonal_strength(np.log(whole) if positive else whole, season)

    if wanted != "auto":
        flags, reason = TRANSFORMS[wanted], "set by --transform"
    elif not len(whole) or whole.min() == whole.max():
        flags, reason = TRANSFORMS["none"], "constant"
    elif strength is not None and strength > _strong_season(len(whole) / season):
        # One-step changes show whether the season's swing grows with the level, seasonal ones whether the noise does.
        log = positive and _log_gain(whole, 1) + _log_gain(whole, season) > -1 / np.sqrt(len(whole))
        flags = TransformFlags(bool(log), True, False)
        has_trend = _carries_on(_apply(whole, flags, season), horizon)
        if (shown or not has_trend) and not tested(flags).stationary:  # with a trend, the tests decide only the reason
            flags, reason = flags._replace(diff=True), "a strong season, and a level that wanders"
        elif has_trend:
            flags, reason = flags._replace(diff=True), "a strong season, and a trend"
        else:
            reason = "a strong season"
    elif tested(TRANSFORMS["none"]).stationary:
        flags, reason = TRANSFORMS["none"], "stationary"
    else:
        flags = TransformFlags(positive and (traded or _log_gain(whole, 1) > -_LOG_BENEFIT_OF_DOUBT), False, True)
        before = tested(TRANSFORMS["none"])
        untestable = (before.adf_p if shown else before.kpss_p) is None
        reason = "too short to test" if untestable else "a level that wanders or trends"

    if not shown:
        return Decision(_NAMES[flags], reason, None, None, None, None, strength)
    before, after = tested(TRANSFORMS["none"]), tested(flags)
    return Decision(_NAMES[flags], reason, before.adf_p, before.kpss_p, after.adf_p, after.kpss_p, strength)


def adf_p(values: Floats) -> float | None:
    """The p-value of the augmented Dickey-Fuller test with a constant, or None for a series without noise."""
    most = int(4 * (len(values) / 100) ** 0.25)
    with suppress(InfeasibleTestException), np.errstate(divide="ignore", invalid="ignore"):
        lags = _lags_by_bic(values, most)
        test = ADF(values[most - lags :], lags=lags)  # on the rows on which the lags were compared
        if test.regression.ssr > _NO_NOISE:
            return float(mackinnonp(test.stat))  # MacKinnon's published table; arch simulated its own
    return None


def _lags_by_bic(values: Floats, most: int) -> int:
    """ADF's number of lags. arch would run a whole test to choose it, which more than doubles the time."""
    rows = np.lib.stride_tricks.sliding_window_view(values, most + 2)
    r = np.asarray(np.linalg.qr(np.column_stack([np.ones(len(rows)), rows[:, -2::-1], rows[:, -1]]), mode="r"))
    # Below row k, the last column holds what the first k regressors leave unexplained.
    residuals = np.cumsum(np.square(r[::-1, -1]))[::-1][2:]
    # An exact cycle or a long flat stretch rules out some numbers of lags.
    sound = (np.minimum.accumulate(np.abs(r.diagonal()))[1:-1] > 1e-8) & (residuals > _NO_NOISE)
    bic = len(rows) * np.log(residuals) + np.arange(most + 1) * np.log(len(rows))
    return int(np.where(sound, bic, np.inf).argmin())


def kpss(values: Floats) -> KPSS:
    """The KPSS test around a constant. The p-value of statsmodels would stop at 0.01."""
    return KPSS(values, lags=min(int(np.ceil(12 * (len(values) / 100) ** 0.25)), len(values) // 3))


def _test(values: Floats, shown: bool) -> UnitRootTests:
    values = values[~np.isnan(values)]
    spread = values.std() if len(values) else 0.0
    if len(values) and spread <= 1e-9 * np.abs(values).max():
        return UnitRootTests(None, None, True)
    if len(values) < _MIN_LENGTH:
        return UnitRootTests(None, None, False)
    values = (values - values.mean()) / spread
    test = kpss(values)
    passes = {level: bool(test.stat < limit) for level, limit in _KPSS_LIMITS.items()}
    is_persistent = np.square(np.diff(values)).mean() < 2 * (1 - _NEARLY_A_WALK)
    is_open = passes[0.01 if is_persistent else 0.001]  # otherwise no result of ADF could outweigh that of KPSS
    adf = adf_p(values) if shown or is_open else None
    if adf is None:  # no noise at all: a line, or a cycle
        stationary = passes[0.05]
    elif is_persistent:
        # Differencing a very persistent series costs little, and pulling a walk back to its mean costs much.
        stationary = adf < 1e-4 and passes[0.01]
    else:
        stationary = (adf < 0.05 and passes[0.05]) or (adf < 0.005 and passes[0.001])
    return UnitRootTests(adf, float(test.pvalue), stationary)


def _carries_on(changes: Floats, horizon: int) -> bool:
    """Whether recent seasonal changes predict those a horizon later much better than "no change" does.

    Steady growth passes both tests as stationary, around a mean that is far from zero.
    """
    span = 2 * horizon - 1
    if len(changes) < span + horizon + _MIN_LENGTH:
        return False
    recent = np.convolve(changes, np.full(span, 1 / span), mode="valid")[:-horizon]
    later = changes[-len(recent) :]
    return bool(np.abs(later - recent).mean() < _CLEAR_GAIN * np.abs(later).mean())


def _strong_season(cycles: float) -> float:
    """The strength above which a season is differenced away. Few cycles show a pattern by chance, so need more."""
    return min(0.25 + 1.5 / cycles, 0.64)


def _apply(values: Floats, flags: TransformFlags, season: int) -> Floats:
    if flags.log:
        values = np.log(values)
    if flags.seasonal_diff:
        values = values[season:] - values[:-season]
    return np.diff(values) if flags.diff else values


def _log_gain(values: Floats, lag: int) -> float:
    """The log-likelihood gain from modelling changes as ratios, not differences: nats a step under Laplace noise."""
    logs = np.log(values)
    raw, logged = (np.abs(c - np.median(c)).mean() for c in (values[lag:] - values[:-lag], logs[lag:] - logs[:-lag]))
    if raw <= 1e-12 * values.max():
        return -np.inf
    return float(np.log(raw) - np.log(max(logged, 1e-300)) - logs[lag:].mean())
