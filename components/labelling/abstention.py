"""Giving no label below a confidence: what that gains and costs, and the confidence that reaches a precision."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqarena.components.core.task import Calibration
from seqarena.components.evaluation.counts import Floats

MIN_CONFIDENCE, ABSTENTION = "min_confidence", "abstention"
"""The keys under which a calibration keeps the fitted confidence, and what it was fitted for."""

_FEWEST_ANSWERS = 10  # a few confident rows are all right by luck
_POINTS = 20


def at_confidence(confidence: Floats, correct: NDArray[np.bool_], least: float) -> dict[str, Any]:
    """The share of cases that have at `least` this confidence, and the share of those that are right, if any."""
    answered = correct[confidence >= least]
    precision = float(answered.mean()) if len(answered) else None
    return {"precision": precision, "coverage": len(answered) / max(len(correct), 1), "answered": len(answered)}


def risk_coverage(confidence: Floats, correct: NDArray[np.bool_]) -> list[dict[str, float]]:
    """What each confidence would give, from the one that answers a twentieth of the cases to the one for all."""
    thresholds, answered, precision = _curve(confidence, correct)
    wanted = np.arange(1, _POINTS + 1) * len(correct) / _POINTS
    return [
        {
            "min_confidence": float(thresholds[point]),
            "coverage": float(answered[point] / len(correct)),
            "precision": float(precision[point]),
            "risk": float(1 - precision[point]),
        }
        for point in (np.unique(np.searchsorted(answered, wanted)) if len(correct) else ())
    ]


def fit_min_confidence(confidence: Floats, correct: NDArray[np.bool_], min_precision: float) -> Calibration:
    """The lowest confidence at which these cases reach `min_precision`, if any does, and the figures of the best."""
    thresholds, answered, precision = _curve(confidence, correct)
    precision = np.where(answered >= min(_FEWEST_ANSWERS, len(correct)), precision, -1)
    threshold = float(thresholds[precision >= min(min_precision, precision.max())][-1])
    fitted = {ABSTENTION: {"min_precision": min_precision, "validation": at_confidence(confidence, correct, threshold)}}
    return fitted | {MIN_CONFIDENCE: threshold} if precision.max() >= min_precision else fitted


def describe_abstention(calibration: Calibration, test: Mapping[str, Any] | None) -> dict[str, Any]:
    """The result's `abstention` with its note or warning, for a model whose `at_confidence` on test is `test`."""
    if (fitted := calibration.get(ABSTENTION)) is None:
        return {}
    wanted, threshold = fitted["min_precision"], calibration.get(MIN_CONFIDENCE)
    reached = None if test is None else (test["precision"] or 0) >= wanted
    if threshold is None:
        reached = False
        sentence = (
            f"No confidence reaches a precision of {_percent(wanted)} on validation: at best the model "
            f"{in_words(fitted['validation'])}. It has no min_confidence, and labels every row."
        )
    else:
        sentence = (
            f"Below a confidence of {threshold:.4g} the model gives no label. "
            f"On validation it then {in_words(fitted['validation'])}."
        )
        sentence += " There is no test part to check that on." if test is None else f" On test it {in_words(test)}"
        if test is not None:
            sentence += f", which {'reaches' if reached else 'misses'} the {_percent(wanted)} that was asked for."
    document = {**fitted, MIN_CONFIDENCE: threshold, "test": test, "reached": reached}
    return {ABSTENTION: document, "warnings" if reached is False else "notes": [sentence]}


def in_words(figures: Mapping[str, Any]) -> str:
    """The figures of `at_confidence`, to follow "the model"."""
    if not figures["answered"]:
        return "labels no row"
    share = f"{_percent(figures['coverage'])} of the rows ({figures['answered']:,})"
    return f"labels {share} with a precision of {_percent(figures['precision'])}"


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _curve(confidence: Floats, correct: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.int64], Floats]:
    """Each distinct confidence from the highest down, how many cases have at least that, and their precision."""
    negated, places, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    answered = np.cumsum(counts)
    return -negated, answered, np.cumsum(np.bincount(places, correct)) / answered
