"""The `forecast` task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import (
    Calibration,
    CoverageCheck,
    EvaluationSet,
    Learner,
    Model,
    Prediction,
    Prepared,
    Task,
)
from seqarena.components.data.tables.canonical import with_future
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.evaluation.custom_metric import MetricInputs
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.distribution.bands import calibrated
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.drift import Scale
from seqarena.components.tasks.forecast.evaluation.calibration import fit_calibration, refit_calibration
from seqarena.components.tasks.forecast.evaluation.coverage import check_coverage
from seqarena.components.tasks.forecast.evaluation.evaluator import ForecastEvaluator
from seqarena.components.tasks.forecast.evaluation.origins import rolling_cases
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, ForecastScorecard, metric_inputs
from seqarena.components.tasks.forecast.layout import ForecastLayout
from seqarena.components.tasks.forecast.parameters import ForecastParameters
from seqarena.components.tasks.forecast.predictions import DEFAULT_LEVELS, predictions_of
from seqarena.components.tasks.forecast.reading.missing_values import MissingValues
from seqarena.components.tasks.forecast.report import ForecastReport
from seqarena.components.tasks.forecast.schema import ForecastRequest, SeriesForecast

if TYPE_CHECKING:
    from seqarena.components.core.family import Family
    from seqarena.components.core.updater import Updater
    from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions

_MOSTLY = 0.5
_SERIES_COMPARED = 200
_LONG_SEASONS, _LONG_STEPS = 16, 200


class Forecast(Task[ForecastSpec, Series, Floats]):
    """Continue a series. A model's output is [horizon, 9] quantiles in the user's units, and perhaps its mean."""

    name = "forecast"
    layout = ForecastLayout()
    Spec = ForecastSpec
    Request = ForecastRequest
    Parameters = ForecastParameters
    Response = SeriesForecast
    Evaluator = ForecastEvaluator
    Report = ForecastReport
    drift = (Scale,)
    metrics = METRICS
    naive = {
        "naive": "models.local.forecaster:Naive",
        "seasonal_naive": "models.local.forecaster:SeasonalNaive",
    }
    baselines = {
        "tsb": "models.local.intermittent:Tsb",
        "imapa": "models.local.intermittent:Imapa",
        "theta": "models.local.statistical:Theta",
        "ets": "models.local.statistical:Ets",
        "mstl": "models.local.statistical:Mstl",
        "arima": "models.local.statistical:Arima",
        "linear": "models.local.lagged:Linear",
        "gbm": "models.gbm.learner:GbmLearner",
    }
    zero_shot = {"chronos": "models.chronos.learner:ChronosLearner"}
    ensemble = "models.ensemble:QuantileEnsemble"
    inputs = "values"
    has_intervals = True
    refits_on_all_data = True

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        from seqarena.components.tasks.forecast.data.preparation import Preparation

        done = Preparation(data, options, validation, test)
        return Prepared(cls(done.spec()), *done.parts, done.notes, done.warnings, done.findings())

    @classmethod
    def updater(cls) -> Updater:
        from seqarena.components.tasks.forecast.updating.updater import ForecastUpdater

        return ForecastUpdater()

    def default_metric(self) -> tuple[str, str | None]:
        if self.spec.intermittent <= _MOSTLY:
            return super().default_metric()
        return "rmsse", (
            f"{self.spec.intermittent:.0%} of the series are intermittent, and MASE would reward a forecast of zero. "
            "So the winner is picked by rmsse, which scores the mean. --metric changes this."
        )

    def unsuited_families(self) -> set[str]:
        spec, unsuited = self.spec, set()
        if not spec.is_demand:
            unsuited |= {"tsb", "imapa"}
        if spec.typical_length < max(_LONG_SEASONS * spec.season, _LONG_STEPS) or spec.is_demand:
            unsuited.add("linear")
        return unsuited

    def bind(self, instance: Series, parameters: ForecastParameters) -> Series:
        if (parameters.horizon or 0) > self.spec.horizon:
            raise InputError(
                f"This model forecasts at most {self.spec.horizon} steps. For more, run again with a longer --horizon."
            )
        levels = set((parameters.quantiles or {}).values())
        if not self.spec.has_distribution and (parameters.total or not levels <= set(DEFAULT_LEVELS.values())):
            raise InputError(
                "This model was made before seqarena 0.6, and gives only the quantiles 0.1, 0.2 and so on to 0.9: no "
                "other level, no mean and no total. Run it again to get those."
            )
        return replace(instance, parameters=parameters)

    def neural(self, family: Family[Any]) -> Learner[Series, Floats]:
        from seqarena.components.tasks.forecast.models.neural.learner import NeuralLearner

        return NeuralLearner(self, family)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Series]:
        return rolling_cases(self.spec, held_out, past, thin=thin)

    def reading(self, roles: Roles) -> Roles:
        return self.spec.reading(roles)

    def inherited_options(self, roles: Roles) -> dict[str, Any]:
        known = roles.known_covariates or ()
        confirmed = tuple(one.name for one in self.spec.covariates if one.confirmed and one.name in known)
        return {"horizon": self.spec.horizon, "season": self.spec.season, "confirm_known": confirmed or None}

    def without_missing(self, instance: object, roles: Roles) -> object:
        return MissingValues(roles, Diagnostics()).blank_request(instance)

    def calibrate(self, outputs: Sequence[Floats], cases: EvaluationSet[Series]) -> Calibration:
        return fit_calibration(np.stack(outputs), cases, self.spec)

    def check_coverage(
        self, outputs: Sequence[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> list[CoverageCheck]:
        return check_coverage(self.distribution(cases.instances, outputs, calibration), cases.truth.actual, calibration)

    def recalibrate(
        self, outputs: Sequence[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> Calibration:
        return fit_calibration(np.stack(outputs), cases, self.spec, calibration)

    def refit_calibration(
        self,
        calibration: Calibration,
        tested: Model[Series, Floats],
        refitted: Model[Series, Floats],
        rows: pd.DataFrame,
    ) -> Calibration:
        series = [*series_of(rows, self.spec.covariates).values()]
        sample = series[:: -(-len(series) // _SERIES_COMPARED)]
        return refit_calibration(calibration, np.stack(tested.predict(sample)), np.stack(refitted.predict(sample)))

    def history(self, rows: pd.DataFrame, datasets: Callable[[], Mapping[str, Dataset]]) -> pd.DataFrame:
        """What the model continues when it is given no data: all `rows`, and the known future covariates."""
        if not self.spec.covariates_of("known"):
            return rows
        from seqarena.components.tasks.forecast.data.splitting import Timeline

        files = datasets()
        return with_future(rows, Timeline(files["path"], files.get("validation"), files.get("test")).future)

    def postprocess(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> list[Prediction]:
        return predictions_of(self.distribution(instances, outputs, calibration), instances, self.spec, calibration)

    def distribution(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> Distribution:
        """The calibrated distributions of a model's raw `outputs`."""
        forecasts = calibrated(np.stack(outputs), instances, calibration)
        return Distribution.of(forecasts, instances, self.spec, calibration)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Series]) -> ForecastScorecard:
        quantiles = np.array([[prediction["quantiles"][key] for key in DEFAULT_LEVELS] for prediction in predictions])
        means = np.array([prediction.get("mean", prediction["forecast"]) for prediction in predictions])
        return ForecastScorecard(quantiles.swapaxes(1, 2), cases.truth, means)

    def score_outputs(
        self, outputs: Iterable[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> Scorecard:
        if self.custom_metric:
            return super().score_outputs(outputs, calibration, cases)
        distribution = self.distribution(cases.instances, list(outputs), calibration)
        return ForecastScorecard(distribution.deciles, cases.truth, distribution.mean)

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Series]) -> MetricInputs:
        return metric_inputs(predictions, cases.truth)
