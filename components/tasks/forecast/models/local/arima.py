"""Seasonal ARIMA: a few small orders, averaged. A search over all orders is far slower, and overfits."""

from typing import NamedTuple

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.adjustment import forecast_adjusted
from seqarena.components.tasks.forecast.models.local.linear import Form, times

_LIMIT = 0.995  # on a coefficient, which keeps every fit stationary and invertible


class Order(NamedTuple):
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
            ar = times(ar, 1)
        if self.season > 1:
            ar, ma = times(ar, self.season), times(ma, self.season, weights[-1])
        return ar, ma


def arima(values: Floats, spec: ForecastSpec) -> Floats | None:
    return forecast_adjusted(values, spec, _orders)


def _orders(season: int) -> list[Form]:
    return [
        Order(ar=False, diff=True, season=season, constant=season == 1),  # with a season, the airline model
        Order(ar=True, diff=season == 1, season=season),
        Order(ar=True, diff=False, season=season, constant=True),
    ]
