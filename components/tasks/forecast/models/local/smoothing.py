"""Exponential smoothing: its additive forms, averaged."""

from typing import Literal, NamedTuple

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.adjustment import forecast_adjusted
from seqarena.components.tasks.forecast.models.local.linear import Form, times

_DAMPING = (0.8, 0.98)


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
        ar = times(np.ones(1), self.season)
        response = np.full(len(ar) + (self.trend == "damped"), alpha)  # of each later step to one innovation
        if self.trend == "damped":
            beta, phi = alpha * shares[1], _DAMPING[0] + (_DAMPING[1] - _DAMPING[0]) * shares[2]
            ar = times(ar, 1, phi)
            response[1:] += beta * np.cumsum(phi ** np.arange(1, len(ar)))
        if self.season > 1:
            response[self.season] += (1 - alpha) * shares[-1]
        response[0] = 1
        return ar, np.convolve(ar, response)[: len(ar)]


def ets(values: Floats, spec: ForecastSpec) -> Floats | None:
    return forecast_adjusted(values, spec, _forms)


def mstl(values: Floats, spec: ForecastSpec) -> Floats | None:
    """Every season is taken out by STL, and what is left is smoothed."""
    return forecast_adjusted(values, spec, _forms, decompose=True)


def _forms(season: int) -> list[Form]:
    return [Smoothing("none", season), Smoothing("drift", season), Smoothing("damped", season)]
