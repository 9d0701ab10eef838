"""Score forecasts. Every metric is a ratio of sums over points, so any of them can be resampled and tested."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from seqarena.components.core.task import Prediction
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.evaluation.custom_metric import FEWEST_GROUPS, MetricInputs
from seqarena.components.evaluation.scorecard import Metric, PlainWords, Scorecard
from seqarena.components.tasks.forecast.data.series import Floats, Ints
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEDIAN
from seqarena.components.tasks.forecast.evaluation import significance
from seqarena.components.tasks.forecast.evaluation.origins import Truth

METRICS = {
    **{name: Metric(higher_is_better=False) for name in ("mase", "rmse", "mae", "smape", "wql")},
    "wape": Metric(higher_is_better=False, words=PlainWords("was off by {} of the actual values", "share")),
    "rmsse": Metric(higher_is_better=False),
    "bias": Metric(higher_is_better=False, selectable=False),
    "coverage": Metric(higher_is_better=True, selectable=False),
}

OF_THE_MEAN = ("rmsse", "bias")

_LARGEST_SHOWN = 3
_POINTS_SHOWN = 120
_WORST_SHOWN = 10


class ForecastScorecard(Scorecard):
    """The scores of forecast quantiles, [cases, horizon, 9], and of their `mean`, for which the median may stand."""

    def __init__(self, quantiles: Floats, truth: Truth, mean: Floats | None = None) -> None:
        self.quantiles, self.truth = quantiles, truth
        self.mean = quantiles[..., MEDIAN] if mean is None else mean
        self.observed = ~np.isnan(truth.actual)
        # If every series that counts is constant, MASE has no scale. 1 is used, as the race needs its main metric.
        has_scale = truth.scale[truth.weight > 0].any()
        self.scale = truth.scale if has_scale else np.ones_like(truth.scale)
        self.squared_scale = truth.squared_scale if has_scale else self.scale

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {name: value for name in METRICS if (value := self.value(name)) is not None}

    def value(self, metric: str) -> float | None:
        """One metric, or None where it is undefined."""
        loss, weight = self.terms(metric)
        return _finish(metric, loss.sum() / weight.sum()) if weight.any() else None

    def interval(self, metric: str) -> tuple[float, float] | None:
        ends = significance.interval(*self.terms(metric), self.truth)
        return None if ends is None else (_finish(metric, ends[0]), _finish(metric, ends[1]))

    def difference_interval(self, rival: Self, metric: str) -> tuple[float, float] | None:
        loss, weight = self.terms(metric)
        if (ends := significance.interval(loss - rival.terms(metric)[0], weight, self.truth)) is None:
            return None
        # The terms of RMSE are squares, and a² - b² = (a - b)(a + b).
        scale = (self.metrics[metric] + rival.metrics[metric] or 1.0) if metric == "rmse" else 1.0
        return ends[0] / scale, ends[1] / scale

    def p_value(self, rival: Self, metric: str) -> float | None:
        loss, weight = self.terms(metric)
        gain = rival.terms(metric)[0] - loss
        gain = -gain if METRICS[metric].higher_is_better else gain
        return significance.p_value(gain, weight, self.point(metric), rival.point(metric), self.truth)

    def point(self, metric: str) -> Floats:
        """[cases, horizon]: the point forecast that `metric` scores."""
        return self.mean if metric in OF_THE_MEAN else self.quantiles[..., MEDIAN]

    def details(self) -> dict[str, Any]:
        loss, weight = self.terms("mase")
        return {
            "windows": [self._window(int(index)) for index in self.largest()[:_LARGEST_SHOWN]],
            "by_step": _plain(loss.sum(0) / np.where(weight.any(0), weight.sum(0), np.nan)),
        }

    def breakdown(self) -> dict[str, Any]:
        """The `worst` live series, and the sums over the observed steps of each of the `cases`."""
        truth, shown = self.truth, self._worth_showing()
        mase = np.bincount(truth.owner, self.terms("mase")[0].sum(1)) / np.where(truth.weight > 0, truth.weight, np.inf)
        worst = shown[np.argsort(-mase[shown], kind="stable")[:_WORST_SHOWN]].tolist() if len(shown) > 1 else []
        steps = {"actual": truth.actual, "size": np.abs(truth.actual), "mean": self.mean}
        steps["error"] = np.abs(truth.actual - self.quantiles[..., MEDIAN])
        sums = {name: np.where(self.observed, values, 0).sum(1).tolist() for name, values in steps.items()}
        ids = [truth.series[index].id for index in truth.owner]
        return {
            "worst": [self._window(index) | {"mase": float(mase[index])} for index in worst],
            "cases": {"id": ids, "origin": truth.origin.tolist(), **sums},
        }

    def largest(self) -> Ints:
        """The series that are worth showing, the largest first. They are the same for every model."""
        shown, size = self._worth_showing(), np.bincount(self.truth.owner, np.nansum(np.abs(self.truth.actual), 1))
        return shown[np.argsort(-size[shown], kind="stable")]

    def _worth_showing(self) -> Ints:
        """The live series that vary, if there are any."""
        varies = self.truth.scale > 0
        return np.flatnonzero(next((one for one in (varies & self.truth.is_live, varies) if one.any()), ~varies))

    def terms(self, metric: str) -> tuple[Floats, Floats]:
        """Each point's share of the metric's numerator and of its denominator, [cases, horizon] both."""
        owner = self.truth.owner
        forecast = self.point(metric)
        actual = np.where(self.observed, self.truth.actual, forecast)
        error = np.abs(actual - forecast)
        each_point = self.observed * self.truth.weight[owner, None]
        points = np.bincount(owner, self.observed.sum(1))[owner, None]
        each_series = each_point / points
        match metric:
            case "mase":
                scale = self.scale[owner, None]
                weight = each_series * (scale > 0)
                return weight * error / np.where(scale > 0, scale, 1), weight
            case "rmsse":
                scale = self.squared_scale[owner, None]
                squares = np.square(error) / np.where(scale > 0, scale, np.inf)
                # Over the series' own RMSSE, its squares add up to that RMSSE.
                own = np.sqrt(np.bincount(owner, squares.sum(1))[owner, None] / points)
                return each_series * squares / np.where(own > 0, own, 1), each_series * (scale > 0)
            case "wape":
                return each_point * error, each_point * np.abs(actual)
            case "bias":
                return each_point * (forecast - actual), each_point * np.abs(actual)
            case "rmse":
                return each_point * np.square(error), each_point
            case "mae":
                return each_point * error, each_point
            case "smape":
                size = np.abs(actual) + np.abs(forecast)
                return each_series * 200 * error / np.where(size > 0, size, 1), each_series
            case "wql":
                errors = actual[..., None] - self.quantiles
                pinball = np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean(-1)
                return each_point * 2 * pinball, each_point * np.abs(actual)
            case "coverage":
                inside = (self.quantiles[..., 0] <= actual) & (actual <= self.quantiles[..., -1])
                return each_point * inside, each_point
        raise KeyError(metric)

    def _window(self, index: int) -> dict[str, Any]:
        """The latest forecasts of one series, joined end to end."""
        series, horizon = self.truth.series[index], self.quantiles.shape[1]
        cases = np.flatnonzero(self.truth.owner == index)[-max(_POINTS_SHOWN // horizon, 1) :]
        steps = (self.truth.start[cases, None] + np.arange(horizon)).ravel()
        inside = np.flatnonzero(steps < len(series))[-_POINTS_SHOWN:]
        steps, quantiles = steps[inside], np.concatenate(self.quantiles[cases])[inside]
        run_up = np.arange(max(steps[0] - max(len(steps) // 2, 24), 0), steps[0])
        times = format_times(series.time[np.concatenate([run_up, steps])])
        return {
            "id": series.id,
            "history": {"time": times[: len(run_up)], "values": _plain(series.values[run_up])},
            "time": times[len(run_up) :],
            "actual": _plain(series.values[steps]),
            "forecast": _plain(quantiles[:, MEDIAN]),
            "low": _plain(quantiles[:, 0]),
            "high": _plain(quantiles[:, -1]),
        }


def metric_inputs(predictions: Sequence[Prediction], truth: Truth) -> MetricInputs:
    """The steps that have an actual value, for the user's own metric. Grouped by origin if enough, else by series."""
    steps = [np.flatnonzero(~np.isnan(actual)).tolist() for actual in truth.actual]
    targets = [actual[own].tolist() for actual, own in zip(truth.actual, steps, strict=True)]
    groups = truth.origin if len(np.unique(truth.origin)) >= FEWEST_GROUPS else truth.owner
    return MetricInputs(targets, list(map(at_steps, predictions, steps)), groups.tolist())


def at_steps(prediction: Prediction, steps: Sequence[int]) -> Prediction:
    """`prediction` with only these steps of the horizon."""
    kept: Prediction = {
        key: [prediction[key][step] for step in steps] for key in ("time", "forecast", "mean") if key in prediction
    }
    quantiles = {level: [values[step] for step in steps] for level, values in prediction["quantiles"].items()}
    return {**prediction, **kept, "quantiles": quantiles}


def _finish(metric: str, ratio: float) -> float:
    return float(np.sqrt(ratio) if metric == "rmse" else ratio)


def _plain(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
