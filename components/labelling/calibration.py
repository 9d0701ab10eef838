"""Turn a model's scores into probabilities that can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seqarena.components.evaluation.counts import Floats
from seqarena.components.labelling.schema import MOST_SCORES, Logits

_BINS = 10


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)  # as in scipy.special, which is slow to import
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def fit_temperature(logits: Sequence[Logits], targets: NDArray[np.int64]) -> float:
    """The temperature that maximises the likelihood of `targets` under [examples, labels] logits (Guo et al., 2017)."""
    from scipy.optimize import minimize_scalar  # slow to import, and serving never needs it

    # As in Platt scaling, targets stop short of certainty: a few right answers must not send the temperature to 0.
    smoothing = 1 / (len(targets) + 2)
    step = max(MOST_SCORES // len(logits[0]), 1)

    def loss(log_temperature: float) -> float:
        total = 0.0
        for start in range(0, len(targets), step):
            logs = log_softmax(np.array(logits[start : start + step]) / np.exp(log_temperature))
            true = logs[np.arange(len(logs)), targets[start : start + step]]
            total -= (1 - smoothing) * true.sum() + smoothing * logs.mean(axis=1).sum()
        return float(total / len(targets))

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def calibration_error(confidence: Floats, correct: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(np.int64), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / max(len(bins), 1))
