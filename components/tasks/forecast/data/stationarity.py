"""ADF and KPSS on a series' training part, and the transform that they call for."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, kv, ndtr
from statsmodels.tsa import adfvalues

from seqarena.components.data.tables.dataset import Transform, TransformName
from seqarena.components.tasks.forecast.data.seasonality import seasonal_strength
from seqarena.components.tasks.forecast.data.series import Floats, filled
from seqarena.components.tasks.forecast.data.spec import STEPS, TRANSFORMS, TransformFlags

_MAX_LENGTH = 2500
_MIN_LENGTH = 12
_NEARLY_A_WALK = 0.95  # lag-1 autocorrelation
_CLEAR_GAIN = 0.75  # a second difference must cut the error to this share
_LOG_BENEFIT_OF_DOUBT = 0.05  # nats a step


class Evidence(NamedTuple):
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


def decide(
    values: Floats, season: int, wanted: TransformName = "auto", *, traded: bool = False, horizon: int = 1
) -> Decision:
    """Choose the transform of one training series. `traded` says that its steps are trading days."""
    positive = not (values <= 0).any()
    # Filling gaps would invent persistence, so only the seasonal measures, which need every phase, see filled values.
    values = values[-max(_MAX_LENGTH, 4 * season) :]
    whole = filled(values)

    @cache
    def tested(steps: TransformFlags) -> Evidence:
        return _test(_apply(values, steps, season))

    before = tested(STEPS["none"])
    strength = seasonal_strength(np.log(whole) if positive else whole, season)

    if wanted != "auto":
        steps, reason = STEPS[wanted], "set by --transform"
    elif not len(whole) or whole.min() == whole.max():
        steps, reason = STEPS["none"], "constant"
    elif strength is not None and strength > _strong_season(len(whole) / season):
        # One-step changes show whether the season's swing grows with the level, seasonal ones whether the noise does.
        log = positive and _log_gain(whole, 1) + _log_gain(whole, season) > -1 / np.sqrt(len(whole))
        steps = TransformFlags(bool(log), True, False)
        if not tested(steps).stationary:
            steps, reason = steps._replace(diff=True), "a strong season, and a level that wanders"
        elif _carries_on(_apply(whole, steps, season), horizon):
            steps, reason = steps._replace(diff=True), "a strong season, and a trend"
        else:
            reason = "a strong season"
    elif before.stationary:
        steps, reason = STEPS["none"], "stationary"
    else:
        steps = TransformFlags(positive and (traded or _log_gain(whole, 1) > -_LOG_BENEFIT_OF_DOUBT), False, True)
        reason = "too short to test" if before.adf_p is None else "a level that wanders or trends"

    after = tested(steps)
    return Decision(TRANSFORMS[steps], reason, before.adf_p, before.kpss_p, after.adf_p, after.kpss_p, strength)


def adf_p(values: Floats) -> float | None:
    """The augmented Dickey-Fuller test with a constant. BIC picks among a few lags, all from one factorisation."""
    most = int(4 * (len(values) / 100) ** 0.25)
    changes = np.diff(values)
    lagged = np.lib.stride_tricks.sliding_window_view(changes, most + 1)[:, ::-1]
    rows = len(lagged)
    table = np.empty((rows, most + 3), order="F")  # LAPACK's own order
    table[:, 0], table[:, 1], table[:, 2:-1], table[:, -1] = 1, values[most:-1], lagged[:, 1:], lagged[:, 0]
    r = np.asarray(np.linalg.qr(table, mode="r"))
    # Below row k, the last column holds what the first k regressors leave unexplained.
    sizes = np.arange(2, most + 3)
    residual = np.cumsum(np.square(r[::-1, -1]))[::-1][sizes]
    sound = (np.minimum.accumulate(np.abs(r.diagonal()))[sizes - 1] > 1e-8) & (residual > 1e-16)
    if not sound.any():
        return None
    sizes, residual = sizes[sound], residual[sound]
    best = np.argmin(rows * np.log(residual) + sizes * np.log(rows))
    level = np.linalg.inv(r[: sizes[best], : sizes[best]])[1]
    error = np.linalg.norm(level) * np.sqrt(residual[best] / (rows - sizes[best]))
    return _mackinnon_p(float(level @ r[: sizes[best], -1] / error))


def _mackinnon_p(statistic: float) -> float:
    """statsmodels' `mackinnonp`, without the call to `scipy.stats` that takes a third of a whole test's time."""
    if not adfvalues.tau_min_c[0] <= statistic <= adfvalues.tau_max_c[0]:
        return float(statistic > 0)
    terms = adfvalues.tau_c_smallp if statistic <= adfvalues.tau_star_c[0] else adfvalues.tau_c_largep
    return float(ndtr(sum(term * statistic**power for power, term in enumerate(terms[0].tolist()))))


def kpss_p(values: Floats) -> float:
    """The KPSS test around a constant. The p-value is from its limiting law, Cramér-von Mises, not a short table."""
    size = len(values)
    centred = values - values.mean()
    lags = min(int(np.ceil(12 * (size / 100) ** 0.25)), size // 3)
    covariances = np.correlate(np.append(centred, np.zeros(lags)), centred, mode="valid")
    long_run = (2 * covariances @ (1 - np.arange(lags + 1) / (lags + 1)) - covariances[0]) / size
    statistic = min(np.square(np.cumsum(centred)).sum() / size**2 / max(long_run, 1e-300), 6.0)
    k = np.arange(12)
    z = (4 * k + 1) ** 2 / (16 * statistic)
    terms = np.exp(gammaln(k + 0.5) - gammaln(k + 1) - z) * np.sqrt(4 * k + 1) * kv(0.25, z)
    return float(np.clip(1 - terms.sum() / (np.pi**1.5 * np.sqrt(statistic)), 0, 1))


def _test(values: Floats) -> Evidence:
    values = values[~np.isnan(values)]
    spread = values.std() if len(values) else 0.0
    if len(values) and spread <= 1e-9 * np.abs(values).max():
        return Evidence(None, None, True)
    if len(values) < _MIN_LENGTH:
        return Evidence(None, None, False)
    values = (values - values.mean()) / spread
    adf, kpss = adf_p(values), kpss_p(values)
    if adf is None:  # no noise at all: a line, or a cycle
        return Evidence(None, kpss, kpss > 0.05)
    # Differencing a very persistent series costs little, and pulling a walk back to its mean costs much.
    if np.square(np.diff(values)).mean() < 2 * (1 - _NEARLY_A_WALK):
        return Evidence(adf, kpss, adf < 1e-4 and kpss > 0.01)
    return Evidence(adf, kpss, (adf < 0.05 and kpss > 0.05) or (adf < 0.005 and kpss > 0.001))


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


def _apply(values: Floats, steps: TransformFlags, season: int) -> Floats:
    if steps.log:
        values = np.log(values)
    if steps.seasonal_diff:
        values = values[season:] - values[:-season]
    return np.diff(values) if steps.diff else values


def _log_gain(values: Floats, lag: int) -> float:
    """The log-likelihood gain from modelling changes as ratios, not differences: nats a step under Laplace noise."""
    logs = np.log(values)
    raw, logged = (np.abs(c - np.median(c)).mean() for c in (values[lag:] - values[:-lag], logs[lag:] - logs[:-lag]))
    if raw <= 1e-12 * values.max():
        return -np.inf
    return float(np.log(raw) - np.log(max(logged, 1e-300)) - logs[lag:].mean())
