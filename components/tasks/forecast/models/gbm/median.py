"""Trees that estimate the median: direct, recursive, or the mean of the two, whose errors differ."""

import time

import lightgbm
import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.features.feature_table import FeatureTable, reach
from seqarena.components.tasks.forecast.features.panel import PanelSlices
from seqarena.components.tasks.forecast.models.gbm.training import (
    ROWS_AT_ONCE,
    STEPS_PER_ORIGIN,
    BoostedModel,
    Trainer,
    predict_rows,
)

_LARGEST_TARGET = 30.0
_FEW_REPEATS = 1.3  # mean draws per origin, below which sample weights are not worth the cost of weighted medians


class MedianModel(BoostedModel):
    """A booster for each strategy. Quantiles add `shape` times the error size that the booster `spread` predicts."""

    def __init__(self, spec: ForecastSpec) -> None:
        super().__init__(spec)
        self.reach = reach(spec)

    def forecast(self, excerpts: PanelSlices, dates: Floats) -> list[Floats | None]:
        table, features, median = self._medians(excerpts, dates)
        spread = predict_rows(self.boosters["spread"], features) * table.scale
        quantiles = median[..., None] + spread[..., None] * self.shape
        return [answer if usable else None for answer, usable in zip(quantiles, table.usable, strict=True)]

    def fit(self, trainer: Trainer) -> None:
        strategies = ["direct", "recursive"] if trainer.config.strategy == "both" else [trainer.config.strategy]
        for done, strategy in enumerate(strategies):
            until = trainer.share_of_time(len(strategies) - done)
            trainer.grow(strategy, {"objective": "l1"}, self._rows(trainer, strategy == "recursive", until), until)
        self._fit_spread(trainer)

    def _medians(self, excerpts: PanelSlices, dates: Floats) -> tuple[FeatureTable, Floats, Floats]:
        """The direct table and its rows for every step, and the forecasts in the user's units."""
        direct, forecasts = FeatureTable(self.spec, excerpts, dates, recursive=False), []
        base, features = direct.rows(np.indices(dates.shape[:2])[1])
        if booster := self.boosters.get("direct"):
            forecasts.append(direct.unscaled(base + predict_rows(booster, features)))
        if booster := self.boosters.get("recursive"):
            table = FeatureTable(self.spec, excerpts, dates, recursive=True)
            for step in range(self.spec.horizon):
                base, row = table.rows(np.full((len(dates), 1), step))
                table.extend(step, base + predict_rows(booster, row))
            forecasts.append(table.unscaled(table.values[:, -self.spec.horizon :]))
        return direct, features, np.mean(forecasts, axis=0)

    def _rows(self, trainer: Trainer, recursive: bool, until: float) -> lightgbm.Dataset:
        horizon, began, parts = self.spec.horizon, time.time(), []
        # Neighbouring origins share their one-step rows, so a short horizon gives recursion only its first step.
        width = 1 if recursive and horizon <= STEPS_PER_ORIGIN else min(horizon, STEPS_PER_ORIGIN)
        for excerpts, dates, future, weight in trainer.batches(trainer.config.rows, width):
            table = FeatureTable(self.spec, excerpts, dates, recursive=recursive)
            future = table.scaled(future)
            steps = trainer.rng.random((len(future), horizon if width > 1 else 1)).argsort(axis=1)[:, :width]
            if recursive:
                table.extend(0, future)
            base, features = table.rows(steps)
            target = np.take_along_axis(future, steps, axis=1) - base
            known = ~np.isnan(target) & table.usable[:, None]
            parts.append((features[known], target[known], (known * weight[:, None])[known]))
            if time.time() > (began + until) / 2:
                break
        features, target, weight = map(np.concatenate, zip(*parts, strict=True))
        repeats = None if weight.sum() <= _FEW_REPEATS * len(weight) else weight.astype(float)
        return lightgbm.Dataset(features, target.clip(-_LARGEST_TARGET, _LARGEST_TARGET), weight=repeats)

    def _fit_spread(self, trainer: Trainer) -> None:
        """Fit the error's size on whole-horizon forecasts, so that it includes the growing error of recursion."""
        parts = []
        for excerpts, dates, future, _ in trainer.batches(
            min(trainer.config.rows / 4, ROWS_AT_ONCE), self.spec.horizon
        ):
            table, features, median = self._medians(excerpts, dates)
            error = (future - median) / table.scale
            known = ~np.isnan(error) & table.usable[:, None]
            parts.append((features[known], error[known]))
        features, error = map(np.concatenate, zip(*parts, strict=True))
        if not len(error):
            raise SkippedError("the series are too short or too flat to show how large its errors are")
        booster = trainer.grow_spread("gamma", lightgbm.Dataset(features, np.abs(error).clip(1e-4, _LARGEST_TARGET)))
        shape = np.quantile(error / predict_rows(booster, features), LEVELS)
        self.shape = shape - shape[MEDIAN]
