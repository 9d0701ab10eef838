"""The `forecast` task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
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
from seqarena.components.tasks.forecast.data.groups import in_groups
from seqarena.components.tasks.forecast.data.hierarchy_tables import without_sums
from seqarena.components.tasks.forecast.data.id_columns import with_id_columns
from seqarena.components.tasks.forecast.data.parameters import ForecastParameters
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.data.stored import StoredSeries, require_stored
from seqarena.components.tasks.forecast.distribution.bands import calibrated
from seqarena.components.tasks.forecast.distribution.borrowing import with_borrowed
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.drift import Scale
from seqarena.components.tasks.forecast.evaluation.calibration import fit_calibration, refit_calibration
from seqarena.components.tasks.forecast.evaluation.coherent_cases import coherent_cases
from seqarena.components.tasks.forecast.evaluation.coverage import check_coverage
from seqarena.components.tasks.forecast.evaluation.evaluator import ForecastEvaluator
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, ForecastScorecard, metric_inputs
from seqarena.components.tasks.forecast.input_warnings import with_warnings
from seqarena.components.tasks.forecast.layout import ForecastLayout
from seqarena.components.tasks.forecast.predictions import DEFAULT_LEVELS, predictions_of
from seqarena.components.tasks.forecast.reading.missing_values import MissingValues
from seqarena.components.tasks.forecast.reconciliation.coherence import RECONCILIATION, reconcile
from seqarena.components.tasks.forecast.reconciliation.requests import Resolver, forecast_groups
from seqarena.components.tasks.forecast.reconciliation.scores import HierarchyScorecard, choose_method
from seqarena.components.tasks.forecast.report.outlook import Outlook, make_outlook, outlook_size
from seqarena.components.tasks.forecast.report.sections import ForecastReport
from seqarena.components.tasks.forecast.schema import ForecastRequest, SeriesForecast

if TYPE_CHECKING:
    from seqarena.components.core.evaluator import TrainedModel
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
    zero_shot = {"chronos": "models.chronos.learner:ChronosLearner", "timesfm": "models.timesfm:TimesFmLearner"}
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

    def group(self, instances: list[Series]) -> list[Series]:
        return in_groups(instances)

    @property
    def predicts_together(self) -> bool:
        return self.spec.hierarchy is not None

    def read_history(self, table: pd.DataFrame) -> StoredSeries:
        return StoredSeries(table, self.spec)

    def resolve(self, instances: Sequence[Series], history: Callable[[], Any], *, extend: bool = False) -> list[Series]:
        if hierarchy := self.spec.hierarchy:
            return Resolver(self.spec, hierarchy, history()).resolve(instances, add_sums=extend)
        return [
            one
            if len(one)
            else replace(require_stored(history(), one.id).continued(str(one.id)), parameters=one.parameters)
            for one in instances
        ]

    def predict(
        self, model: Model[Series, Floats], instances: Sequence[Series], calibration: Calibration
    ) -> list[Prediction]:
        if self.spec.hierarchy is None:
            return super().predict(model, instances, calibration)

        def forecast(series: Sequence[Series]) -> tuple[Distribution, Flags]:
            return self._reconciled(series, model.predict(in_groups(series)), calibration)

        return self._predictions(instances, *forecast_groups(instances, forecast), calibration)

    def with_id_columns(self, table: pd.DataFrame, roles: Roles) -> pd.DataFrame:
        return with_id_columns(table, self.spec, roles)

    def neural(self, family: Family[Any]) -> Learner[Series, Floats]:
        from seqarena.components.tasks.forecast.models.neural.learner import NeuralLearner

        return NeuralLearner(self, family)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Series]:
        cases = coherent_cases(self.spec, held_out, past, thin=thin)
        # Step numbers start afresh in each series, so the distance from its end stands for the moment.
        lengths = np.array([len(series) for series in cases.truth.series], dtype=np.int64)
        remaining = lengths[cases.truth.owner] - cases.truth.start
        return replace(cases, instances=in_groups(cases.instances, remaining.tolist()))

    def reading(self, roles: Roles) -> Roles:
        return self.spec.reading(roles)

    def inherited_options(self, roles: Roles) -> dict[str, Any]:
        known = roles.known_covariates or ()
        confirmed = tuple(one.name for one in self.spec.covariates if one.confirmed and one.name in known)
        holidays = next((one.holidays.country for one in self.spec.covariates if one.holidays), None)
        options = {
            "confirm_known": confirmed or None,
            "holidays": holidays,
            "hierarchy": self.spec.hierarchy and self.spec.hierarchy.declaration,
        }
        return {"horizon": self.spec.horizon, "season": self.spec.season, **options}

    def without_missing(self, instance: object, roles: Roles) -> object:
        return MissingValues(roles, Diagnostics()).blank_request(instance)

    def calibrate(self, outputs: Sequence[Floats], cases: EvaluationSet[Series]) -> Calibration:
        calibration = fit_calibration(np.stack(outputs), cases, self.spec)
        if hierarchy := self.spec.hierarchy:
            base = self._base(cases.instances, outputs, calibration)
            calibration[RECONCILIATION] = choose_method(base, cases, hierarchy, self.default_metric()[0])
        return calibration

    def check_coverage(
        self, outputs: Sequence[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> list[CoverageCheck]:
        return check_coverage(self.distribution(cases.instances, outputs, calibration), cases.truth.actual, calibration)

    def recalibrate(
        self, outputs: Sequence[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> Calibration:
        return calibration | fit_calibration(np.stack(outputs), cases, self.spec, calibration)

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
        """What the model continues when it is given no data: all `rows`, and the rows of the future."""
        rows = without_sums(rows, self.spec.hierarchy)  # they are summed afresh from whatever a request adds
        if not (self.spec.covariates_of("known") or self.spec.peers):
            return rows
        from seqarena.components.tasks.forecast.data.splitting import Timeline

        files = datasets()
        return with_future(rows, Timeline(files["path"], files.get("validation"), files.get("test")).future)

    def postprocess(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> list[Prediction]:
        return self._predictions(instances, *self._reconciled(instances, outputs, calibration), calibration)

    def distribution(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> Distribution:
        """The calibrated distributions of a model's raw `outputs`, reconciled if there is a hierarchy."""
        return self._reconciled(instances, outputs, calibration)[0]

    def _base(self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration) -> Distribution:
        forecasts = with_borrowed(calibrated(np.stack(outputs), instances, calibration), instances, self.spec)
        return Distribution.of(forecasts, instances, self.spec, calibration)

    def _reconciled(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> tuple[Distribution, Flags]:
        base = self._base(instances, outputs, calibration)
        if self.spec.hierarchy is None or RECONCILIATION not in calibration:
            return base, np.zeros(len(instances), dtype=np.bool_)
        return reconcile(base, instances, self.spec.hierarchy, calibration[RECONCILIATION]["method"])

    def _predictions(
        self, instances: Sequence[Series], distribution: Distribution, reconciled: Flags, calibration: Calibration
    ) -> list[Prediction]:
        predictions = with_warnings(
            predictions_of(distribution, instances, self.spec, calibration), instances, self.spec
        )
        if (hierarchy := self.spec.hierarchy) is None:
            return predictions
        return [
            {"id": one["id"], "level": hierarchy.level_of.get(one["id"]), "reconciled": flag} | one
            for one, flag in zip(predictions, reconciled.tolist(), strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Series]) -> ForecastScorecard:
        quantiles = np.array([[prediction["quantiles"][key] for key in DEFAULT_LEVELS] for prediction in predictions])
        means = np.array([prediction.get("mean", prediction["forecast"]) for prediction in predictions])
        return self._scorecard(quantiles.swapaxes(1, 2), means, cases)

    def score_outputs(
        self, outputs: Iterable[Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> Scorecard:
        if self.custom_metric:
            return super().score_outputs(outputs, calibration, cases)
        distribution = self.distribution(cases.instances, list(outputs), calibration)
        return self._scorecard(distribution.deciles, distribution.mean, cases)

    def _scorecard(self, deciles: Floats, mean: Floats, cases: EvaluationSet[Series]) -> ForecastScorecard:
        if self.spec.hierarchy:
            return HierarchyScorecard(deciles, cases.truth, mean, self.spec.hierarchy)
        return ForecastScorecard(deciles, cases.truth, mean)

    def nothing_to_explain(self) -> str | None:
        if self.spec.covariates:
            return None
        return "This model was trained without covariates, so it reads only each series' own values and times."

    def importance(
        self, model: Model[Series, Floats], calibration: Calibration, cases: EvaluationSet[Series]
    ) -> dict[str, Any]:
        from seqarena.components.tasks.forecast.explanation.importance import explain

        return explain(partial(self._unreconciled, model, calibration), cases, self.spec, self.default_metric()[0])

    def preview_size(self) -> int:
        return outlook_size(self.spec)

    def preview(self, model: TrainedModel, affordable: int) -> Outlook:
        predict = partial(self._unreconciled, model.bundle.model, model.bundle.manifest.calibration)
        return make_outlook(model, predict, affordable)

    def _unreconciled(
        self, model: Model[Series, Floats], calibration: Calibration, instances: Sequence[Series]
    ) -> Distribution:
        """The distributions of a sample of the series, which cannot be reconciled."""
        return self._base(instances, model.predict(instances), calibration)

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Series]) -> MetricInputs:
        return metric_inputs(predictions, cases.truth)
