"""The settings of `gbm`, and what its objectives share: drawing origins, and growing and saving boosters."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import lightgbm
import numpy as np
from pydantic import Field

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Settings
from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.feature_table import calendar, calendar_fields
from seqarena.components.tasks.forecast.features.panel import Panel, PanelSlices, latest
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.training.context import FitContext

ROWS_AT_ONCE = 24_000
STEPS_PER_ORIGIN = 8

_FACTS = "gbm.json"
_VALUES_AT_ONCE = 2_000_000
_MIN_ROWS = 8
_UNDATED_SHARE = 0.1  # of training origins get no calendar features, so that requests without times work
_FIXED = {"max_bin": 63, "force_col_wise": True, "deterministic": True, "feature_pre_filter": False, "verbose": -1}


class GbmConfig(Settings):
    objective: Literal["l1", "tweedie"] = "l1"
    """The trees estimate the median by the absolute error, or the mean of demand by the Tweedie deviance."""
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


class BoostedModel(NaiveFallbackModel):
    """Boosters that forecast from excerpts of `reach` steps."""

    reach: int
    fields: list[str]
    """The calendar fields that it reads."""
    boosters: dict[str, lightgbm.Booster]
    shape: Floats = np.empty(0)
    """The quantiles of the error in units of its predicted size, if the objective needs them."""

    def forecast(self, excerpts: PanelSlices, dates: Floats) -> list[Floats | None]:
        """The output for each excerpt, or None for one that it cannot use."""
        raise NotImplementedError

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        outputs, batch = [], self.batch_size(self.spec.horizon)
        for start in range(0, len(instances), batch):
            chunk = instances[start : start + batch]
            outputs += self.forecast(latest(self.spec, chunk, self.reach), self._ahead(chunk))
        return self.with_fallback(instances, outputs)

    def batch_size(self, steps: int) -> int:
        """How many origins, with rows for `steps` of each, make a batch of a bounded size."""
        by_history = _VALUES_AT_ONCE // ((self.reach + self.spec.horizon) * (1 + len(self.spec.covariates)))
        return max(min(ROWS_AT_ONCE // max(steps, STEPS_PER_ORIGIN), by_history), 1)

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


def predict_rows(booster: lightgbm.Booster, features: Floats) -> Floats:
    """[..., columns] -> [...]"""
    rows = features.reshape(-1, features.shape[-1])
    threads = 0 if len(rows) > 2000 else 1  # waking the thread pool takes longer than predicting a few rows
    return np.reshape(np.asarray(booster.predict(rows, num_threads=threads)), features.shape[:-1])


class Trainer:
    """Draws origins from the training series, and grows one model's boosters."""

    def __init__(self, model: BoostedModel, series: Sequence[Series], config: GbmConfig, context: FitContext) -> None:
        self.model, self.series, self.config, self.context = model, series, config, context
        self.spec: ForecastSpec = model.spec
        self.panel, self.rng = Panel(self.spec, series, model.reach), np.random.default_rng(context.seed)
        model.fields, model.boosters = calendar_fields(self.spec, series), {}

    def share_of_time(self, turns: int) -> float:
        """When the next of `turns` boosters must be done. Some time is kept for the spread and the validation part."""
        deadline = self.context.deadline
        return time.time() + 0.8 / turns * (deadline - time.time()) if deadline else math.inf

    def batches(self, rows: float, width: int) -> Iterator[tuple[PanelSlices, Floats, Floats, Ints]]:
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

    def grow(self, name: str, objective: dict[str, Any], rows: lightgbm.Dataset, until: float) -> None:
        """Add the booster `name` under the configured sizes, with as many rounds as there is time for."""
        config, model = self.config, self.model
        if (count := len(rows.get_label())) < _MIN_ROWS:  # type: ignore[arg-type]
            raise SkippedError("the series are too short or too flat to give it training rows")
        settings = {
            "num_leaves": config.leaves,
            "min_data_in_leaf": min(config.min_leaf_rows, count // 4),
            "learning_rate": config.learning_rate,
            "feature_fraction": config.feature_fraction,
        }
        booster = model.boosters[name] = self._boost(objective | settings, rows, config.rounds, until)
        if time.time() > until and (rounds := booster.num_trees()) < config.rounds:
            model.notes = model.fit_notes = [
                *model.notes,
                f"Its time allowed {rounds} of {config.rounds} {name} rounds.",
            ]

    def grow_spread(self, objective: str, rows: lightgbm.Dataset) -> lightgbm.Booster:
        """Add the small booster that predicts the size of the error."""
        settings = {"objective": objective, "num_leaves": min(self.config.leaves, 15), "min_data_in_leaf": 60}
        # Where errors are nearly zero, so is the Hessian, and an unbounded step would leave the bands no width at all.
        settings["max_delta_step"] = 3.0
        booster = self.model.boosters["spread"] = self._boost(settings, rows, 40, math.inf)
        return booster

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
