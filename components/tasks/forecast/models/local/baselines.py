"""Baselines. Each is fitted afresh on the raw history of every origin or request, so none has anything to save."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Task
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.forecaster import Forecaster, seasonal_naive

Method: TypeAlias = Callable[[Floats, ForecastSpec], Floats | None]
"""History -> quantiles, or None for a history that the method cannot fit."""


class Naive(Forecaster):
    """The last value, with the bands of a random walk."""

    accepts_missing = True

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats:
        return seasonal_naive(series.values, 1, spec.horizon)


class SeasonalNaive(Naive):
    def forecast(self, series: Series, spec: ForecastSpec) -> Floats:
        return seasonal_naive(series.values, spec.season, spec.horizon)


class Statistical(Forecaster):
    """A method whose libraries are imported with the model, so that neither a forecast nor another baseline waits."""

    accepts_missing = True

    def __init__(self, task: Task[Any, Series, Floats], config: Any) -> None:
        super().__init__(task, config)
        self.method = self.import_method()

    @abstractmethod
    def import_method(self) -> Method: ...

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        return self.method(series.values, spec)


class ThetaConfig(Settings):
    optimised: bool = False
    """Fit the weight of the trend, and revise the trend at each step, in place of taking half of one straight line."""


class Theta(Statistical):
    Config = ThetaConfig
    defaults = {"optimised": True}

    def import_method(self) -> Method:
        from seqarena.components.tasks.forecast.models.local.classical import theta

        return partial(theta, optimised=self.config.optimised)


class EtsConfig(Settings):
    averaged: bool = False
    """Average the additive forms on a Box-Cox scale, in place of letting AutoETS pick one form."""


class Ets(Statistical):
    Config = EtsConfig
    defaults = {"averaged": True}

    def import_method(self) -> Method:
        if self.config.averaged:
            from seqarena.components.tasks.forecast.models.local.smoothing import ets

            return ets
        from seqarena.components.tasks.forecast.models.local.classical import auto_ets

        return auto_ets


class Mstl(Statistical):
    def import_method(self) -> Method:
        if not self.spec.seasons:
            raise SkippedError("the data has no season to take out")
        from seqarena.components.tasks.forecast.models.local.smoothing import mstl

        return mstl


class Arima(Statistical):
    def import_method(self) -> Method:
        from seqarena.components.tasks.forecast.models.local.arima import arima

        return arima
