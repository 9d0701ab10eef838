"""The statistical baselines. Each is fitted afresh on the history of every origin or request, and saves nothing.

`ets`, `mstl` and `arima` average a few small forms. A search over all forms is far slower, and overfits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Task
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.adjustment import forecast_adjusted
from seqarena.components.tasks.forecast.models.local.forecaster import Forecaster
from seqarena.components.tasks.forecast.models.local.linear import ModelForm, multiplied

_DAMPING = (0.8, 0.98)
_LIMIT = 0.995  # on an ARIMA coefficient, which keeps every fit stationary and invertible


class ThetaConfig(Settings):
    optimised: bool = False
    """Fit the weight of the trend, and revise the trend at each step, in place of taking half of one straight line."""


class Theta(Forecaster):
    Config = ThetaConfig
    defaults = {"optimised": True}  # a stored Bundle that lacks the setting has the standard method
    accepts_missing = True

    def __init__(self, task: Task[Any, Series, Floats], config: ThetaConfig) -> None:
        # StatsForecast is imported with the model, so that neither a forecast nor another baseline waits for it.
        from seqarena.components.tasks.forecast.models.local.classical import theta

        super().__init__(task, config)
        self.method = partial(theta, optimised=config.optimised)

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        return self.method(series.values, spec)


class EtsConfig(Settings):
    averaged: bool = False
    """Average the additive forms on a Box-Cox scale, in place of letting AutoETS pick one form."""


class Ets(Forecaster):
    Config = EtsConfig
    defaults = {"averaged": True}  # a stored Bundle that lacks the setting has AutoETS
    accepts_missing = True

    def __init__(self, task: Task[Any, Series, Floats], config: EtsConfig) -> None:
        super().__init__(task, config)
        self.method: Callable[..., Floats | None] = partial(forecast_adjusted, forms=_smoothing_forms)
        if not config.averaged:
            from seqarena.components.tasks.forecast.models.local.classical import auto_ets

            self.method = auto_ets

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        return self.method(series.values, spec)


class Mstl(Forecaster):
    """Every season is taken out by STL, and what is left is smoothed."""

    accepts_missing = True

    def __init__(self, task: Task[Any, Series, Floats], config: Settings) -> None:
        if not task.spec.seasons:
            raise SkippedError("the data has no season to take out")
        super().__init__(task, config)

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        return forecast_adjusted(series.values, spec, _smoothing_forms, decompose=True)


class Arima(Forecaster):
    accepts_missing = True

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        return forecast_adjusted(series.values, spec, _arima_forms)


class Smoothing(NamedTuple):
    """ETS(A, *, N), or ETS(A, *, A) if `season` is above 1. A drift is a trend that never changes."""

    trend: Literal["none", "drift", "damped"]
    season: int = 1

    @property
    def constant(self) -> bool:
        return self.trend == "drift"

    @property
    def start(self) -> Floats:
        return np.array([0.0, *[-1.0, 0.5] * (self.trend == "damped"), *[-0.5] * (self.season > 1)])

    def polynomials(self, free: Floats) -> tuple[Floats, Floats]:
        shares = (1 + np.tanh(free)) / 2
        alpha = shares[0]
        ar = multiplied(np.ones(1), self.season)
        response = np.full(len(ar) + (self.trend == "damped"), alpha)  # of each later step to one innovation
        if self.trend == "damped":
            beta, phi = alpha * shares[1], _DAMPING[0] + (_DAMPING[1] - _DAMPING[0]) * shares[2]
            ar = multiplied(ar, 1, phi)
            response[1:] += beta * np.cumsum(phi ** np.arange(1, len(ar)))
        if self.season > 1:
            response[self.season] += (1 - alpha) * shares[-1]
        response[0] = 1
        return ar, np.convolve(ar, response)[: len(ar)]


class ArimaOrder(NamedTuple):
    """ARIMA(p, d, 1), times (0, 1, 1) at `season` if that is above 1."""

    ar: bool
    diff: bool
    season: int = 1
    constant: bool = False

    @property
    def start(self) -> Floats:
        return np.array([0.4, *[0.2 if self.diff else 0.7] * self.ar, *[0.8] * (self.season > 1)])

    def polynomials(self, free: Floats) -> tuple[Floats, Floats]:
        weights = _LIMIT * np.tanh(free)
        ar, ma = np.array([1.0, -weights[1]] if self.ar else [1.0]), np.array([1.0, -weights[0]])
        if self.diff:
            ar = multiplied(ar, 1)
        if self.season > 1:
            ar, ma = multiplied(ar, self.season), multiplied(ma, self.season, weights[-1])
        return ar, ma


def _smoothing_forms(season: int) -> list[ModelForm]:
    return [Smoothing("none", season), Smoothing("drift", season), Smoothing("damped", season)]


def _arima_forms(season: int) -> list[ModelForm]:
    return [
        ArimaOrder(ar=False, diff=True, season=season, constant=season == 1),  # with a season, the airline model
        ArimaOrder(ar=True, diff=season == 1, season=season),
        ArimaOrder(ar=True, diff=False, season=season, constant=True),
    ]
