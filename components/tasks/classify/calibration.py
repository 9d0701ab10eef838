"""Temperature scaling (Guo et al., 2017), and the error that it is meant to lower."""

import numpy as np
from numpy.typing import NDArray

from seqarena.components.evaluation.counts import Floats

_BINS = 10


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def fit_temperature(logits: Floats, targets: NDArray[np.int64]) -> float:
    """Fit the temperature that maximises the likelihood of `targets`, given [examples, labels] logits."""
    from scipy.optimize import minimize_scalar  # slow to import, and serving never needs it

    # As in Platt scaling, targets stop short of certainty: a few right answers must not send the temperature to 0.
    doubt = 1 / (len(targets) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits / np.exp(log_temperature))
        return float(-(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def calibration_error(confidence: Floats, correct: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(np.int64), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / max(len(bins), 1))
