"""Drawing rows from the training series, and growing the trees of `gbm` on them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import lightgbm
import numpy as np
from pydantic import Field

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core.task import EvaluationSet, Learner, Task
from seqarena.components.tasks.forecast.data.quantiles import LEVELS, MEDIAN
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, series_of
from seqarena.components.tasks.forecast.data.spec import STEPS, ForecastSpec
from seqarena.components.tasks.forecast.features import lags
from seqarena.components.tasks.forecast.features.calendar_features import Times, calendar, calendar_fields
from seqarena.components.tasks.forecast.features.panel import Panel
from seqarena.components.tasks.forecast.models.gbm.model import (
    ROWS_AT_ONCE,
    SPREAD,
    STEPS_PER_ORIGIN,
    GbmModel,
    Origins,
    Table,
    forecast_with,
    logs_of,
    origins_at_once,
)
from seqarena.components.training.context import FitContext

if TYPE_CHECKING:
    import pandas as pd

_MIN_ROWS = 8
_LONGEST_RECURSION = 200  # steps, each of which is a pass of its own in every request
_SEASONAL_SHARE = 0.2  # of the series; a calendar offers a season whether or not the values have one
_LARGEST_TARGET = 30.0
_FEW_REPEATS = 1.3  # mean draws per origin, below which sample weights are not worth the cost of weighted medians
_UNDATED_SHARE = 0.1  # of training origins get no calendar features, so that requests without times work


class GbmConfig(Settings):
    strategy: Literal["direct", "recursive", "both"] = "both"
    seasonal: bool = True
    """Measure from the same phase of the last season. Otherwise from the last value, with every season as a lag."""
    rows: int = Field(100_000, ge=_MIN_ROWS)
    """The most training rows that are drawn, for each strategy."""
    rounds: int = Field(200, ge=1)
    leaves: int = Field(31, ge=2, le=4096)
    min_leaf_rows: int = Field(50, ge=1)
    learning_rate: float = Field(0.08, gt=0)
    feature_fraction: float = Field(0.3, gt=0, le=1)

    @property
    def strategies(self) -> tuple[str, ...]:
        return ("direct", "recursive") if self.strategy == "both" else (self.strategy,)


class _OriginSampler:
    """Samples training origins. As in the metric, every series has equal weight; recent origins are more likely."""

    def __init__(self, spec: ForecastSpec, series: Sequence[Series], fields: Sequence[str], seed: int) -> None:
        self.spec, self.series, self.fields, self.rng = spec, series, fields, np.random.default_rng(seed)
        self.panel = Panel(series, lags.reach(spec), spec.horizon)

    def batches(self, count: int, size: int) -> Iterator[tuple[Origins, Floats, Ints]]:
        """Batches of up to `count` distinct origins in all, each with its future and how often it was drawn."""
        lengths, logs = self.panel.lengths, logs_of(self.spec, self.series)
        first = np.minimum(np.maximum(self.spec.season + 2, np.minimum(self.panel.reach, lengths) // 3), lengths - 1)
        owner = self.rng.integers(len(lengths), size=count)
        origin = first[owner] + ((lengths - first)[owner] * self.rng.random(count) ** (2 / 3)).astype(np.int64)
        drawn, times_drawn = np.unique(np.column_stack([owner, origin]), axis=0, return_counts=True)
        for rows in np.array_split(self.rng.permutation(len(drawn)), math.ceil(len(drawn) / size)):
            owner, origin = drawn[rows].T
            origins = Origins(self.panel.excerpts(owner, origin), logs[owner], self._calendar(owner, origin))
            yield origins, self.panel.future(owner, origin), times_drawn[rows]

    def _calendar(self, owner: Ints, origin: Ints) -> Floats:
        times: Times = np.full((len(owner), self.spec.horizon), np.datetime64("NaT", "ns"))
        for row in np.flatnonzero(self.rng.random(len(owner)) > _UNDATED_SHARE) if self.fields else ():
            ahead = self.series[owner[row]].time[origin[row] : origin[row] + self.spec.horizon]
            times[row, : len(ahead)] = ahead
        return calendar(self.fields, times)


class GbmLearner(Learner[Series, Floats]):
    kind = "baseline"
    Config = GbmConfig

    def __init__(self, task: Task[ForecastSpec, Series, Floats]) -> None:
        self.spec = task.spec
        self._may_recurse = 1 < self.spec.horizon <= _LONGEST_RECURSION

    def defaults(self) -> dict[str, Value]:
        """Trees grow with the data: on a few short series, large ones only learn the noise."""
        known = self.spec.series.values()
        points = self.spec.typical_length * len(known)

        def by_size(*values: float) -> int:
            return round(float(np.exp(np.interp(np.log(points), np.log([100, 3e3, 3e4, 3e5]), np.log(values)))))

        return {
            "strategy": "both" if self._may_recurse else "direct",
            "seasonal": sum(STEPS[one.transform].seasonal_diff for one in known) >= _SEASONAL_SHARE * len(known),
            "rows": by_size(4_000, 20_000, 60_000, 160_000),
            "rounds": by_size(50, 100, 130, 300),
            "leaves": by_size(5, 15, 31, 63),
            "min_leaf_rows": by_size(8, 30, 80, 80),
        }

    def space(self) -> Space:
        usual: dict[str, Any] = self.defaults()
        return {
            **({"strategy": ["both", "direct", "recursive"]} if self._may_recurse else {}),
            **({"seasonal": [True, False]} if self.spec.seasons else {}),
            "leaves": Range(low=max(usual["leaves"] // 3, 2), high=2 * usual["leaves"], log=True),
            "min_leaf_rows": Range(low=usual["min_leaf_rows"] // 2, high=4 * usual["min_leaf_rows"], log=True),
            "learning_rate": Range(low=0.03, high=0.2, log=True),
            "feature_fraction": Range(low=0.15, high=0.7),
        }

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> GbmModel:
        spec, series = self._as_read(config), [*series_of(train, self.spec.covariates).values()]
        model = GbmModel(spec, calendar_fields(spec, series))
        draws = _OriginSampler(spec, series, model.fields, fit_context.seed)
        for done, strategy in enumerate(config.strategies):
            # An even share of the time that is left, after some for the spread and the validation part.
            share = 0.8 / (len(config.strategies) - done)
            until = fit_context.deadline and time.time() + share * (fit_context.deadline - time.time())
            booster = model.boosters[strategy] = _fit_median(draws, strategy, config, fit_context, until)
            if until and time.time() > until and (rounds := booster.num_trees()) < config.rounds:
                note = f"Its time allowed {rounds} of {config.rounds} {strategy} rounds."
                model.notes = model.standing_notes = [*model.notes, note]
        _fit_spread(model, draws, config, fit_context)
        return model

    def load(self, folder: Path, config: Any) -> GbmModel:
        return GbmModel.load(self._as_read(config), folder)

    def _as_read(self, config: GbmConfig) -> ForecastSpec:
        spec = self.spec
        return spec if config.seasonal else spec.model_copy(update={"season": 1, "long_seasons": spec.seasons})


def _fit_median(
    draws: _OriginSampler, strategy: str, config: GbmConfig, fit_context: FitContext, until: float | None
) -> lightgbm.Booster:
    horizon, began, parts = draws.spec.horizon, time.time(), []
    # Neighbouring origins share their one-step rows, so a short horizon gives recursion only its first step.
    width = 1 if strategy == "recursive" and horizon <= STEPS_PER_ORIGIN else min(horizon, STEPS_PER_ORIGIN)
    for origins, future, weight in draws.batches(math.ceil(config.rows / width), origins_at_once(draws.spec, width)):
        table = Table(draws.spec, origins, strategy)
        future = table.paths.scaled(future)
        steps = draws.rng.random((len(future), horizon if width > 1 else 1)).argsort(axis=1)[:, :width]
        if table.recursive:
            table.paths.extend(0, future)
        base, features = table.rows(steps)
        target = np.take_along_axis(future, steps, axis=1) - base
        known = ~np.isnan(target) & table.paths.usable[:, None]
        parts.append((features[known], target[known], (known * weight[:, None])[known]))
        if until and time.time() > (began + until) / 2:
            break
    features, target, weight = map(np.concatenate, zip(*parts, strict=True))
    if len(target) < _MIN_ROWS:
        raise SkippedError("the series are too short or too flat to give it training rows")
    target = target.clip(-_LARGEST_TARGET, _LARGEST_TARGET)
    repeats = None if weight.mean() < _FEW_REPEATS else weight.astype(float)
    settings = {
        "objective": "l1",
        "num_leaves": config.leaves,
        "min_data_in_leaf": min(config.min_leaf_rows, len(target) // 4),
        "learning_rate": config.learning_rate,
        "feature_fraction": config.feature_fraction,
    }
    return _boost(settings, features, target, repeats, config.rounds, fit_context, until)


def _fit_spread(model: GbmModel, draws: _OriginSampler, config: GbmConfig, fit_context: FitContext) -> None:
    """Fit the error's size on whole-horizon forecasts, so that it includes the growing error of recursion."""
    horizon, parts = draws.spec.horizon, []
    count = math.ceil(min(config.rows / 4, ROWS_AT_ONCE) / horizon)
    for origins, future, _ in draws.batches(count, origins_at_once(draws.spec, horizon)):
        paths, features, median = model.medians(origins)
        error = (future - median) / paths.scale
        known = ~np.isnan(error) & paths.usable[:, None]
        parts.append((features[known], error[known]))
    features, error = map(np.concatenate, zip(*parts, strict=True))
    if not len(error):
        raise SkippedError("the series are too short or too flat to show how large its errors are")
    size = np.abs(error).clip(1e-4, _LARGEST_TARGET)
    settings = {"objective": "gamma", "num_leaves": min(config.leaves, 15), "min_data_in_leaf": 60}
    booster = model.boosters[SPREAD] = _boost(settings, features, size, None, 40, fit_context, None)
    shape = np.quantile(error / forecast_with(booster, features), LEVELS)
    model.shape = shape - shape[MEDIAN]


def _boost(
    settings: dict[str, Any],
    features: Floats,
    target: Floats,
    weight: Floats | None,
    rounds: int,
    fit_context: FitContext,
    until: float | None,
) -> lightgbm.Booster:
    def watch_the_clock(state: lightgbm.callback.CallbackEnv) -> None:
        if until and time.time() > until:
            raise lightgbm.callback.EarlyStopException(state.iteration, [])

    fixed = {"max_bin": 63, "force_col_wise": True, "deterministic": True, "feature_pre_filter": False, "verbose": -1}
    callbacks: list[Callable[..., Any]] = [watch_the_clock]
    rows = lightgbm.Dataset(features, target, weight=weight)
    parameters = {**fixed, **settings, "seed": fit_context.seed, "num_threads": fit_context.threads}
    return lightgbm.train(parameters, rows, rounds, callbacks=callbacks)
