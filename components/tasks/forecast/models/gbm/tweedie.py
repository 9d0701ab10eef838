"""Trees that estimate the mean of demand, as a multiple of each series' own level."""

import time

import lightgbm
import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.distribution.gamma import TWEEDIE_POWER, demand_output
from seqarena.components.tasks.forecast.features.demand_table import DemandTable, reach
from seqarena.components.tasks.forecast.features.panel import PanelSlices
from seqarena.components.tasks.forecast.models.gbm.training import (
    ROWS_AT_ONCE,
    STEPS_PER_ORIGIN,
    BoostedModel,
    Trainer,
    predict_rows,
)

_LARGEST_RATIO = 100.0
_PENALTY = 30.0  # on a leaf's value, in rows; a single large sale would otherwise get a leaf of its own


class TweedieModel(BoostedModel):
    """The booster `direct` gives the mean, and `spread` the variance, of a gamma distribution."""

    gives_mean = True

    def __init__(self, spec: ForecastSpec) -> None:
        super().__init__(spec)
        self.reach = reach(spec)

    def forecast(self, excerpts: PanelSlices, dates: Floats) -> list[Floats | None]:
        table = DemandTable(self.spec, excerpts, dates)
        features = table.rows(np.indices(dates.shape[:2])[1])
        mean = table.level * predict_rows(self.boosters["direct"], features)
        variance = mean * table.dispersion * predict_rows(self.boosters["spread"], features)
        outputs = demand_output(mean, variance)
        return [output if usable else None for output, usable in zip(outputs, table.usable, strict=True)]

    def fit(self, trainer: Trainer) -> None:
        began, until, parts = time.time(), trainer.share_of_time(1), []
        width = min(self.spec.horizon, STEPS_PER_ORIGIN)
        for excerpts, dates, future, repeats in trainer.batches(trainer.config.rows, width):
            table = DemandTable(self.spec, excerpts, dates)
            steps = trainer.rng.random(future.shape).argsort(axis=1)[:, :width]
            ratio = np.take_along_axis(future, steps, axis=1) / table.level
            known = (ratio >= 0) & table.usable[:, None]
            own = (np.broadcast_to(x, known.shape)[known] for x in (table.level, table.dispersion, repeats[:, None]))
            parts.append((table.rows(steps)[known], ratio[known].clip(max=_LARGEST_RATIO), *own))
            if time.time() > (began + until) / 2:
                break
        features, ratio, level, dispersion, repeats = map(np.concatenate, zip(*parts, strict=True))
        if not ratio.any():
            raise SkippedError("the objective tweedie needs series that vary, and that are never negative")
        # A ratio is the more telling, the less its series varies against its level.
        weight = repeats * np.sqrt(level / dispersion).clip(max=3)
        objective = {"objective": "tweedie", "tweedie_variance_power": TWEEDIE_POWER, "lambda_l2": _PENALTY}
        trainer.grow("direct", objective, lightgbm.Dataset(features, ratio, weight=weight / weight.mean()), until)

        some = slice(2 * ROWS_AT_ONCE)
        fitted = predict_rows(self.boosters["direct"], features[some])
        squares = np.square(ratio[some] - fitted) / fitted * (level / dispersion)[some]
        trainer.grow_spread("tweedie", lightgbm.Dataset(features[some], squares.clip(1e-6, _LARGEST_RATIO)))
