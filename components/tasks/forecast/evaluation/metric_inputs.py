"""Forecasts and actual values as the user's own metric gets them."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.core.task import Prediction
from seqarena.components.evaluation.custom_metric import FEWEST_GROUPS, MetricInputs
from seqarena.components.tasks.forecast.evaluation.origins import Truth


def metric_inputs(predictions: Sequence[Prediction], truth: Truth) -> MetricInputs:
    """The steps that have an actual value. Cases are grouped by origin, or by series if the origins are too few."""
    steps = [np.flatnonzero(~np.isnan(actual)).tolist() for actual in truth.actual]
    targets = [actual[own].tolist() for actual, own in zip(truth.actual, steps, strict=True)]
    groups = truth.origin if len(np.unique(truth.origin)) >= FEWEST_GROUPS else truth.owner
    return MetricInputs(targets, list(map(at_steps, predictions, steps)), groups.tolist())


def at_steps(prediction: Prediction, steps: Sequence[int]) -> Prediction:
    """`prediction` with only these steps of the horizon."""
    kept = {key: [prediction[key][step] for step in steps] for key in ("time", "forecast")}
    quantiles = {level: [values[step] for step in steps] for level, values in prediction["quantiles"].items()}
    return {**prediction, **kept, "quantiles": quantiles}
