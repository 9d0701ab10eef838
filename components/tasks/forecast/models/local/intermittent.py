"""StatsForecast's methods for intermittent demand. Each estimates one mean for all the steps."""

from typing import Any

import numpy as np
from pydantic import Field

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Task
from seqarena.components.tasks.forecast.data.demand import Demand
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.distribution.gamma import demand_output
from seqarena.components.tasks.forecast.models.local.forecaster import HISTORY, Forecaster


class TsbConfig(Settings):
    size_smoothing: float = Field(0.1, gt=0, le=1)
    """The weight of the latest sale in the estimate of a sale's size."""
    probability_smoothing: float = Field(0.1, gt=0, le=1)
    """The weight of the latest step in the estimate of a sale's chance."""


class _DemandForecaster(Forecaster):
    accepts_missing = True
    gives_mean = True
    method: Any

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        values = series.values[~np.isnan(series.values)][-HISTORY:]
        if values.min() < 0 or values.min() == values.max():
            return None
        unit = values.max()  # the optimiser's tolerances are absolute
        mean = self.method.forecast(values / unit, spec.horizon)["mean"] * unit
        return demand_output(mean, Demand.of(values).dispersion * mean)


class Tsb(_DemandForecaster):
    """The method of Teunter, Syntetos and Babai. Unlike Croston's, its forecast fades while nothing is sold."""

    Config = TsbConfig
    space = {"probability_smoothing": [0.02, 0.05, 0.1, 0.2]}

    def __init__(self, task: Task[Any, Series, Floats], config: TsbConfig) -> None:
        from statsforecast.models import TSB

        super().__init__(task, config)
        self.method = TSB(config.size_smoothing, config.probability_smoothing)


class Imapa(_DemandForecaster):
    """Exponential smoothing of the sums over one step, two steps and so on up to the mean interval between sales."""

    def __init__(self, task: Task[Any, Series, Floats], config: Settings) -> None:
        from statsforecast.models import IMAPA

        super().__init__(task, config)
        self.method = IMAPA()
