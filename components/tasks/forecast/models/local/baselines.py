"""Baselines. Each is fitted afresh on the raw history of every origin or request, so none has anything to save."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Settings, Value
from seqarena.components.core.task import EvaluationSet, Kind, Learner, Model, Task
from seqarena.components.tasks.forecast.data.quantiles import NORMAL
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.histories import HISTORY, fill_by_phase, usual_steps
from seqarena.components.training.context import FitContext

if TYPE_CHECKING:
    import pandas as pd

Method: TypeAlias = Callable[[Floats, ForecastSpec], Floats | None]
"""History -> quantiles, or None for a history that the method cannot fit. It must be picklable."""


def seasonal_naive(values: Floats, season: int, horizon: int) -> Floats:
    """The last value seen at each phase, with the bands of a seasonal random walk. Naive under one season."""
    observed = values[~np.isnan(values)]
    if len(values) < season:
        season = 1
    last_season = fill_by_phase(values, season)[-season:]
    ahead = np.arange(horizon)
    point = np.where(np.isnan(last_season), observed[-1], last_season)[ahead % season]

    recent = values[-usual_steps(season) :]
    changes = recent[season:] - recent[:-season]
    if np.isnan(changes).all():
        changes = np.diff(observed[-HISTORY:])
    variance = np.nanmean(np.square(changes)) if len(changes) else 0.0
    return np.asarray(point[:, None] + np.sqrt(variance * (ahead // season + 1))[:, None] * NORMAL)


class NaiveFallbackModel(Model[Series, Floats]):
    """A forecaster that answers with seasonal naive where it has no answer of its own, and counts those times."""

    standing_notes: Sequence[str] = ()
    """The notes that apply regardless of which series are forecast."""

    def __init__(self, spec: ForecastSpec) -> None:
        self.spec = spec
        self._asked = self._fell_back = 0

    def complete(self, instances: Sequence[Series], outputs: Sequence[Floats | None]) -> list[Floats]:
        self._asked += len(outputs)
        self._fell_back += sum(output is None for output in outputs)
        if self._fell_back:
            self.notes = [
                *self.standing_notes,
                f"{self._fell_back:,} of {self._asked:,} forecasts are naive ones, because the history was constant, "
                "too short, mostly missing or could not be fitted.",
            ]
        return [
            seasonal_naive(series.values, self.spec.for_series(series.id).season, self.spec.horizon)
            if output is None
            else output
            for series, output in zip(instances, outputs, strict=True)
        ]


class LocalModel(NaiveFallbackModel):
    """One method, applied to each series alone."""

    def __init__(self, spec: ForecastSpec, method: Method) -> None:
        super().__init__(spec)
        self.method = method

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        return self.complete(instances, [self.method(one.values, self.spec.for_series(one.id)) for one in instances])

    def save(self, folder: Path) -> None:
        """The spec and the settings, which the Bundle holds, are the whole model."""


class LocalLearner(Learner[Series, Floats]):
    kind: Kind = "baseline"
    per_series = True

    def __init__(self, task: Task[ForecastSpec, Series, Floats]) -> None:
        self.spec = task.spec

    @abstractmethod
    def method(self, config: Any) -> Method:
        """Return the method. Its imports are made here, so that no other baseline pays for them."""

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> LocalModel:
        return LocalModel(self.spec, self.method(config))

    def load(self, folder: Path, config: Any) -> LocalModel:
        return LocalModel(self.spec, self.method(config))


class NaiveLearner(LocalLearner):
    """The last value, with the bands of a random walk."""

    kind = "naive"

    def method(self, config: Any) -> Method:
        return partial(_repeat, seasonal=False)


class SeasonalNaiveLearner(NaiveLearner):
    def method(self, config: Any) -> Method:
        return partial(_repeat, seasonal=True)


class ThetaConfig(Settings):
    optimised: bool = False
    """Fit the weight of the trend, and revise the trend at each step, in place of taking half of one straight line."""


class ThetaLearner(LocalLearner):
    Config = ThetaConfig

    def defaults(self) -> dict[str, Value]:
        return {"optimised": True}

    def method(self, config: Any) -> Method:
        from seqarena.components.tasks.forecast.models.local.classical import theta

        return partial(theta, optimised=config.optimised)


class EtsConfig(Settings):
    averaged: bool = False
    """Average the additive forms on a Box-Cox scale, in place of letting AutoETS pick one form."""


class EtsLearner(LocalLearner):
    Config = EtsConfig

    def defaults(self) -> dict[str, Value]:
        return {"averaged": True}

    def method(self, config: Any) -> Method:
        if config.averaged:
            from seqarena.components.tasks.forecast.models.local.smoothing import ets

            return ets
        from seqarena.components.tasks.forecast.models.local.classical import auto_ets

        return auto_ets


class MstlLearner(LocalLearner):
    def method(self, config: Any) -> Method:
        if not self.spec.seasons:
            raise SkippedError("the data has no season to take out")
        from seqarena.components.tasks.forecast.models.local.smoothing import mstl

        return mstl


class ArimaLearner(LocalLearner):
    def method(self, config: Any) -> Method:
        from seqarena.components.tasks.forecast.models.local.arima import arima

        return arima


def _repeat(values: Floats, spec: ForecastSpec, *, seasonal: bool) -> Floats:
    return seasonal_naive(values, spec.season if seasonal else 1, spec.horizon)
