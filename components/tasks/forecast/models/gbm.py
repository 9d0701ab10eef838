"""One LightGBM model for all series: direct, recursive, or the mean of the two, whose errors differ."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import lightgbm
import numpy as np
import pandas as pd
from pydantic import Field

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core.task import EvaluationSet, Learner, Task
from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, series_of
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEDIAN, TRANSFORMS, ForecastSpec
from seqarena.components.tasks.forecast.features.feature_table import FeatureTable, calendar, calendar_fields, reach
from seqarena.components.tasks.forecast.features.panel import Panel, PanelSlices, latest
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.training.context import FitContext

_FACTS = "gbm.json"
_ROWS_AT_ONCE = 24_000
_STEPS_PER_ORIGIN = 8
_VALUES_AT_ONCE = 2_000_000
_MIN_ROWS = 8
_LONGEST_RECURSION = 200  # steps, each of which is a pass of its own in every request
_SEASONAL_SHARE = 0.2  # of the series; a calendar offers a season whether or not the values have one
_LARGEST_TARGET = 30.0
_FEW_REPEATS = 1.3  # mean draws per origin, below which sample weights are not worth the cost of weighted medians
_UNDATED_SHARE = 0.1  # of training origins get no calendar features, so that requests without times work
_FIXED = {"max_bin": 63, "force_col_wise": True, "deterministic": True, "feature_pre_filter": False, "verbose": -1}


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


class GbmModel(NaiveFallbackModel):
    """Boosters predict the median. Quantiles add `shape` times the error size that a small extra booster predicts."""

    fields: list[str]
    """The calendar fields that it reads."""
    boosters: dict[str, lightgbm.Booster]
    """One for each strategy, and `spread`."""
    shape: Floats

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        spec, outputs = self.spec, []
        batch = self.batch_size(spec.horizon)
        for start in range(0, len(instances), batch):
            chunk = instances[start : start + batch]
            table, features, median = self.medians(latest(spec, chunk, reach(spec)), self._ahead(chunk))
            spread = _predict(self.boosters["spread"], features) * table.scale
            quantiles = median[..., None] + spread[..., None] * self.shape
            outputs += [answer if usable else None for answer, usable in zip(quantiles, table.usable, strict=True)]
        return self.with_fallback(instances, outputs)

    def medians(self, excerpts: PanelSlices, dates: Floats) -> tuple[FeatureTable, Floats, Floats]:
        """The direct table and its rows for every step, and the forecasts in the user's units."""
        direct, forecasts = FeatureTable(self.spec, excerpts, dates, recursive=False), []
        base, features = direct.rows(np.indices(dates.shape[:2])[1])
        if booster := self.boosters.get("direct"):
            forecasts.append(direct.unscaled(base + _predict(booster, features)))
        if booster := self.boosters.get("recursive"):
            table = FeatureTable(self.spec, excerpts, dates, recursive=True)
            for step in range(self.spec.horizon):
                base, row = table.rows(np.full((len(dates), 1), step))
                table.extend(step, base + _predict(booster, row))
            forecasts.append(table.unscaled(table.values[:, -self.spec.horizon :]))
        return direct, features, np.mean(forecasts, axis=0)

    def batch_size(self, steps: int) -> int:
        """How many origins, with rows for `steps` of each, make a batch of a bounded size."""
        by_history = _VALUES_AT_ONCE // ((reach(self.spec) + self.spec.horizon) * (1 + len(self.spec.covariates)))
        return max(min(_ROWS_AT_ONCE // max(steps, _STEPS_PER_ORIGIN), by_history), 1)

    def save(self, folder: Path) -> None:
        facts = {"boosters": [*self.boosters], "calendar": self.fields, "shape": self.shape.tolist()}
        (folder / _FACTS).write_text(json.dumps(facts), encoding="utf-8")
        for name, booster in self.boosters.items():
            (folder / f"{name}.txt").write_text(booster.model_to_string(), encoding="utf-8")

    def load(self, folder: Path) -> Self:
        facts = json.loads((folder / _FACTS).read_bytes())
        self.fields, self.shape = facts["calendar"], np.array(facts["shape"])
        self.boosters = {
            name: lightgbm.Booster(model_str=(folder / f"{name}.txt").read_text("utf-8")) for name in facts["boosters"]
        }
        return self

    def _ahead(self, instances: Sequence[Series]) -> Floats:
        times = np.full((len(instances), self.spec.horizon), np.datetime64("NaT", "ns"))
        for row, series in zip(times, instances, strict=True):
            if self.fields and series.time.dtype.kind == "M":
                row[:] = future_times(series.time, self.spec.frequency_of(series.id), len(row))
        return calendar(self.fields, times)


def _predict(booster: lightgbm.Booster, features: Floats) -> Floats:
    rows = features.reshape(-1, features.shape[-1])
    threads = 0 if len(rows) > 2000 else 1  # waking the thread pool takes longer than predicting a few rows
    return np.reshape(np.asarray(booster.predict(rows, num_threads=threads)), features.shape[:-1])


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
            **({"seasonal": [True, False]} if self.spec.seasons else {}),
            "leaves": Range(low=max(usual["leaves"] // 3, 2), high=2 * usual["leaves"], log=True),
            "min_leaf_rows": Range(low=usual["min_leaf_rows"] // 2, high=4 * usual["min_leaf_rows"], log=True),
            "learning_rate": Range(low=0.03, high=0.2, log=True),
            "feature_fraction": Range(low=0.15, high=0.7),
        }

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> GbmModel:
        series = [*series_of(train, self.spec.covariates).values()]
        return _Trainer(self._as_read(config), series, config, fit_context).fit()

    def load(self, folder: Path, config: Any) -> GbmModel:
        return GbmModel(self._as_read(config)).load(folder)

    def _as_read(self, config: GbmConfig) -> ForecastSpec:
        spec = self.spec
        return spec if config.seasonal else spec.model_copy(update={"season": 1, "long_seasons": spec.seasons})


class _Trainer:
    """Draws rows from the training series, and grows one model's boosters on them."""

    def __init__(self, spec: ForecastSpec, series: Sequence[Series], config: GbmConfig, context: FitContext) -> None:
        self.spec, self.series, self.config, self.context = spec, series, config, context
        self.panel, self.rng = Panel(spec, series, reach(spec)), np.random.default_rng(context.seed)
        self.model = GbmModel(spec)
        self.model.fields, self.model.boosters = calendar_fields(spec, series), {}

    def fit(self) -> GbmModel:
        model, config, deadline = self.model, self.config, self.context.deadline
        strategies = ["direct", "recursive"] if config.strategy == "both" else [config.strategy]
        for done, strategy in enumerate(strategies):
            # An even share of the time that is left, after some for the spread and the validation part.
            until = time.time() + 0.8 / (len(strategies) - done) * (deadline - time.time()) if deadline else math.inf
            booster = model.boosters[strategy] = self._fit_median(strategy == "recursive", until)
            if time.time() > until and (rounds := booster.num_trees()) < config.rounds:
                note = f"Its time allowed {rounds} of {config.rounds} {strategy} rounds."
                model.notes = model.fit_notes = [*model.notes, note]
        self._fit_spread()
        return model

    def _fit_median(self, recursive: bool, until: float) -> lightgbm.Booster:
        horizon, config, began, parts = self.spec.horizon, self.config, time.time(), []
        # Neighbouring origins share their one-step rows, so a short horizon gives recursion only its first step.
        width = 1 if recursive and horizon <= _STEPS_PER_ORIGIN else min(horizon, _STEPS_PER_ORIGIN)
        for excerpts, dates, future, weight in self._batches(config.rows, width):
            table = FeatureTable(self.spec, excerpts, dates, recursive=recursive)
            future = table.scaled(future)
            steps = self.rng.random((len(future), horizon if width > 1 else 1)).argsort(axis=1)[:, :width]
            if recursive:
                table.extend(0, future)
            base, features = table.rows(steps)
            target = np.take_along_axis(future, steps, axis=1) - base
            known = ~np.isnan(target) & table.usable[:, None]
            parts.append((features[known], target[known], (known * weight[:, None])[known]))
            if time.time() > (began + until) / 2:
                break
        features, target, weight = map(np.concatenate, zip(*parts, strict=True))
        if len(target) < _MIN_ROWS:
            raise SkippedError("the series are too short or too flat to give it training rows")
        repeats = None if weight.mean() < _FEW_REPEATS else weight.astype(float)
        settings = {
            "objective": "l1",
            "num_leaves": config.leaves,
            "min_data_in_leaf": min(config.min_leaf_rows, len(target) // 4),
            "learning_rate": config.learning_rate,
            "feature_fraction": config.feature_fraction,
        }
        rows = lightgbm.Dataset(features, target.clip(-_LARGEST_TARGET, _LARGEST_TARGET), weight=repeats)
        return self._boost(settings, rows, config.rounds, until)

    def _fit_spread(self) -> None:
        """Fit the error's size on whole-horizon forecasts, so that it includes the growing error of recursion."""
        parts = []
        for excerpts, dates, future, _ in self._batches(min(self.config.rows / 4, _ROWS_AT_ONCE), self.spec.horizon):
            table, features, median = self.model.medians(excerpts, dates)
            error = (future - median) / table.scale
            known = ~np.isnan(error) & table.usable[:, None]
            parts.append((features[known], error[known]))
        features, error = map(np.concatenate, zip(*parts, strict=True))
        if not len(error):
            raise SkippedError("the series are too short or too flat to show how large its errors are")
        rows = lightgbm.Dataset(features, np.abs(error).clip(1e-4, _LARGEST_TARGET))
        settings = {"objective": "gamma", "num_leaves": min(self.config.leaves, 15), "min_data_in_leaf": 60}
        booster = self.model.boosters["spread"] = self._boost(settings, rows, 40, math.inf)
        shape = np.quantile(error / _predict(booster, features), LEVELS)
        self.model.shape = shape - shape[MEDIAN]

    def _batches(self, rows: float, width: int) -> Iterator[tuple[PanelSlices, Floats, Floats, Ints]]:
        """Draw origins for `rows` rows, `width` at each. As in the metric, every series has equal weight.

        Recent origins are more likely. A batch has their excerpts, calendar, future, and how often each was drawn.
        """
        lengths, count, size = self.panel.lengths, math.ceil(rows / width), self.model.batch_size(width)
        first = np.minimum(np.maximum(self.spec.season + 2, np.minimum(self.panel.reach, lengths) // 3), lengths - 1)
        owner = self.rng.integers(len(lengths), size=count)
        origin = first[owner] + ((lengths - first)[owner] * self.rng.random(count) ** (2 / 3)).astype(np.int64)
        drawn, times_drawn = np.unique(np.column_stack([owner, origin]), axis=0, return_counts=True)
        for batch in np.array_split(self.rng.permutation(len(drawn)), math.ceil(len(drawn) / size)):
            owner, origin = drawn[batch].T
            dates = self._calendar(owner, origin)
            yield self.panel.excerpts(owner, origin), dates, self.panel.future(owner, origin), times_drawn[batch]

    def _calendar(self, owner: Ints, origin: Ints) -> Floats:
        times = np.full((len(owner), self.spec.horizon), np.datetime64("NaT", "ns"))
        for row in np.flatnonzero(self.rng.random(len(owner)) > _UNDATED_SHARE) if self.model.fields else ():
            ahead = self.series[owner[row]].time[origin[row] : origin[row] + self.spec.horizon]
            times[row, : len(ahead)] = ahead
        return calendar(self.model.fields, times)

    def _boost(self, settings: dict[str, Any], rows: lightgbm.Dataset, rounds: int, until: float) -> lightgbm.Booster:
        def stop_at_deadline(state: lightgbm.callback.CallbackEnv) -> None:
            if time.time() > until:
                raise lightgbm.callback.EarlyStopException(state.iteration, [])

        parameters = {**_FIXED, **settings, "seed": self.context.seed, "num_threads": self.context.threads}
        return lightgbm.train(parameters, rows, rounds, callbacks=[stop_at_deadline])
