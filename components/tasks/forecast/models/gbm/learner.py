"""The family `gbm`: its defaults and search space for the data, and the model of each objective."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Range, Space, Value
from seqarena.components.core.task import EvaluationSet, Learner, Task
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS, ForecastSpec
from seqarena.components.tasks.forecast.models.gbm.median import MedianModel
from seqarena.components.tasks.forecast.models.gbm.training import BoostedModel, GbmConfig, Trainer
from seqarena.components.tasks.forecast.models.gbm.tweedie import TweedieModel
from seqarena.components.training.context import FitContext

_LONGEST_RECURSION = 200  # steps, each of which is a pass of its own in every request
_SEASONAL_SHARE = 0.2  # of the series; a calendar offers a season whether or not the values have one


class GbmLearner(Learner[Series, Floats]):
    kind = "baseline"
    Config = GbmConfig

    def __init__(self, task: Task[ForecastSpec, Series, Floats]) -> None:
        self.spec = task.spec
        self._may_recurse = 1 < self.spec.horizon <= _LONGEST_RECURSION and not self.spec.is_demand

    def defaults(self) -> dict[str, Value]:
        """Trees grow with the data: on a few short series, large ones only learn the noise."""
        known = self.spec.series.values()
        points = self.spec.typical_length * len(known)

        def by_size(*values: float) -> int:
            return round(float(np.exp(np.interp(np.log(points), np.log([100, 3e3, 3e4, 3e5]), np.log(values)))))

        return {
            "objective": "tweedie" if self.spec.is_demand else "l1",
            "strategy": "both" if self._may_recurse else "direct",
            "seasonal": sum(TRANSFORMS[one.transform].seasonal_diff for one in known) >= _SEASONAL_SHARE * len(known),
            "rows": by_size(4_000, 20_000, 60_000, 160_000),
            "rounds": by_size(50, 100, 130, 300),
            "leaves": by_size(5, 15, 31, 63),
            "min_leaf_rows": by_size(8, 30, 80, 80),
        }

    def space(self) -> Space:
        usual: dict[str, Any] = self.defaults()
        return {
            **({"strategy": ["both", "direct", "recursive"]} if self._may_recurse else {}),
            **({"seasonal": [True, False]} if self.spec.seasons and not self.spec.is_demand else {}),
            "leaves": Range(low=max(usual["leaves"] // 3, 2), high=2 * usual["leaves"], log=True),
            "min_leaf_rows": Range(low=usual["min_leaf_rows"] // 2, high=4 * usual["min_leaf_rows"], log=True),
            "learning_rate": Range(low=0.03, high=0.2, log=True),
            "feature_fraction": Range(low=0.15, high=0.7),
        }

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> BoostedModel:
        if config.objective == "tweedie" and config.strategy == "recursive":
            raise InputError("The objective tweedie forecasts directly. For a recursive gbm, set the objective to l1.")
        model = self._model(config)
        model.fit(Trainer(model, [*series_of(train, self.spec.covariates).values()], config, fit_context))
        return model

    def load(self, folder: Path, config: Any) -> BoostedModel:
        return self._model(config).load(folder)

    def _model(self, config: GbmConfig) -> MedianModel | TweedieModel:
        spec = self.spec
        if config.objective == "tweedie":
            return TweedieModel(spec)
        return MedianModel(
            spec if config.seasonal else spec.model_copy(update={"season": 1, "long_seasons": spec.seasons})
        )
