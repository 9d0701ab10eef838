"""ADF and KPSS on a series' training part, and the transform that they call for."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from arch.unitroot import ADF, KPSS
from arch.utility.exceptions import InfeasibleTestException

from seqarena.components.data.tables.dataset import Transform, TransformName
from seqarena.components.tasks.forecast.data.seasonality import seasonal_strength
from seqarena.components.tasks.forecast.data.series import Floats, filled
from seqarena.components.tasks.forecast.data.spec import STEPS, TRANSFORMS, TransformFlags

_MAX_LENGTH = 2500
_MIN_LENGTH = 12
_MOST_TESTED = 500  # series; the tests of one take about 13 ms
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


def decide_all(
    series: Mapping[str, Floats], season: int, wanted: TransformName, *, traded: bool, horizon: int
) -> dict[str, Decision]:
    """Choose each series' transform. Of very many, an evenly spaced sample is tested, and the rest follow it."""
    keys = list(series)
    sample = {keys[place] for place in np.linspace(0, len(series) - 1, _MOST_TESTED).round().astype(int)}
    choose = partial(decide, season=season, wanted=wanted, traded=traded, horizon=horizon, verdicts=defaultdict(list))
    decisions = {
        key: choose(series[key], sampled=key in sample) for key in sorted(keys, key=lambda key: key not in sample)
    }
    return {key: decisions[key] for key in keys}


def decide(
    values: Floats,
    season: int,
    wanted: TransformName = "auto",
    *,
    traded: bool = False,
    horizon: int = 1,
    verdicts: defaultdict[bool, list[bool]] | None = None,
    sampled: bool = True,
) -> Decision:
    """Choose the transform of one training series. `traded` says that its steps are trading days.

    `verdicts` collects whether the tested series were stationary, with and without a seasonal difference. One that is
    not `sampled` gets no p-values, and takes their majority.
    """
    verdicts = defaultdict(list) if verdicts is None else verdicts
    positive = not (values <= 0).any()
    # Filling gaps would invent persistence, so only the seasonal measures, which need every phase, see filled values.
    values = values[-max(_MAX_LENGTH, 4 * season) :]
    whole = filled(values)

    @cache
    def tested(steps: TransformFlags) -> Evidence:
        return _test(_apply(values, steps, season))

    def is_stationary(steps: TransformFlags) -> bool:
        alike = verdicts[steps.seasonal_diff]
        if alike and not sampled:
            return 2 * sum(alike) > len(alike)
        alike.append(tested(steps).stationary)
        return alike[-1]

    strength = seasonal_strength(np.log(whole) if positive else whole, season)

    if wanted != "auto":
        steps, reason = STEPS[wanted], "set by --transform"
    elif not len(whole) or whole.min() == whole.max():
        steps, reason = STEPS["none"], "constant"
    elif strength is not None and strength > _strong_season(len(whole) / season):
        # One-step changes show whether the season's swing grows with the level, seasonal ones whether the noise does.
        log = positive and _log_gain(whole, 1) + _log_gain(whole, season) > -1 / np.sqrt(len(whole))
        steps = TransformFlags(bool(log), True, False)
        if not is_stationary(steps):
            steps, reason = steps._replace(diff=True), "a strong season, and a level that wanders"
        elif _carries_on(_apply(whole, steps, season), horizon):
            steps, reason = steps._replace(diff=True), "a strong season, and a trend"
        else:
            reason = "a strong season"
    elif is_stationary(STEPS["none"]):
        steps, reason = STEPS["none"], "stationary"
    else:
        steps = TransformFlags(positive and (traded or _log_gain(whole, 1) > -_LOG_BENEFIT_OF_DOUBT), False, True)
        untestable = sampled and tested(STEPS["none"]).adf_p is None
        reason = "too short to test" if untestable else "a level that wanders or trends"

    if not sampled:
        return Decision(TRANSFORMS[steps], f"{reason}; not in the tested sample", None, None, None, None, strength)
    before, after = tested(STEPS["none"]), tested(steps)
    return Decision(TRANSFORMS[steps], reason, before.adf_p, before.kpss_p, after.adf_p, after.kpss_p, strength)


def adf_p(values: Floats) -> float | None:
    """The p-value of the augmented Dickey-Fuller test with a constant, or None for a series without noise."""
    for most in (int(4 * (len(values) / 100) ** 0.25), 0):  # an exact cycle or a long flat stretch allows no lags
        with suppress(InfeasibleTestException), np.errstate(divide="ignore", invalid="ignore"):
            lags = ADF(values, max_lags=most, method="bic").lags
            test = ADF(values[most - lags :], lags=lags)  # on the rows on which the lags were compared
            if test.regression.ssr > 1e-16:
                return float(test.pvalue)
    return None


def kpss_p(values: Floats) -> float:
    """The p-value of the KPSS test around a constant. That of statsmodels would stop at 0.01."""
    size = len(values)
    return float(KPSS(values, lags=min(int(np.ceil(12 * (size / 100) ** 0.25)), size // 3)).pvalue)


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
