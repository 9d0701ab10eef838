"""Turn a model's scores into probabilities, and choose for each label the probability from which it is given."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from seqarena.components.evaluation.counts import Floats, ratio
from seqarena.components.tasks.multilabel.schema import Indicators

_STEP = 0.1
_GRID = np.arange(-90, 61) * _STEP  # thresholds are sought among these logits
_BLUR = 0.3  # in logits: a threshold must be good for scores near the validation part's, not just for those
_OTHER_F1 = 0.25  # the weight of the F1 that is not the race's metric
_RARITY_SLOPES = (0.0, 0.25, 0.5)
_HALF_TRUSTED = 10  # validation examples, at which a fitted threshold counts as much as the one that it shrinks to
_TIE_BREAK = 1e-6


def sigmoid(logits: ArrayLike) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, np.negative(logits))))


def fit_scaling(logits: Floats, targets: Indicators) -> tuple[float, float]:
    """The slope and intercept that make `logits` log odds (Platt, 1999). All labels share them, so few cases do."""
    from scipy.optimize import minimize  # slow to import, and serving never needs it

    # Targets stop short of certainty: a few right answers must not send the slope to infinity.
    scores, positives = logits.ravel(), targets.sum()
    soft = np.where(targets.ravel(), (positives + 1) / (positives + 2), 1 / (targets.size - positives + 2))

    def loss(line: Floats) -> tuple[float, Floats]:
        scaled = line[0] * scores + line[1]
        errors = sigmoid(scaled) - soft
        return np.mean(np.logaddexp(0, scaled) - soft * scaled), np.array([np.mean(errors * scores), errors.mean()])

    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.05, 50), (None, None)]).x
    return float(slope), float(intercept)


def fit_thresholds(logits: Floats, targets: Indicators, priors: Floats, *, macro: bool) -> Floats:
    """A threshold for each label, as a logit, that maximises micro F1, or else `macro` F1.

    The other F1 counts a little too. Micro F1 hardly depends on a rare label, and alone would give up on it.

    Args:
        logits: Scaled scores, as [cases, labels].
        targets: The cases' true labels.
        priors: The log odds of each label in training.
        macro: Whether the race is by macro F1.
    """
    micro_weight, macro_weight = (_OTHER_F1, 1.0) if macro else (1.0, _OTHER_F1)
    true, labels = targets.sum(axis=0), np.arange(len(priors))
    given, hits = _counts_above(logits, np.ones_like(targets)), _counts_above(logits, targets)
    macro_terms = macro_weight * ratio(2 * hits, true[:, None] + given) / max(int(np.count_nonzero(true)), 1)

    # First one threshold for all, which may be lower for rarer labels.
    rarity = priors - np.average(priors, weights=sigmoid(priors))
    lines = np.array([level + slope * rarity for slope, level in product(_RARITY_SLOPES, _GRID)])
    places = _places(lines)
    micro = ratio(2 * hits[labels, places].sum(axis=1), true.sum() + given[labels, places].sum(axis=1))
    merit = micro_weight * micro + macro_terms[labels, places].sum(axis=1)
    shared = _shrunk(lines[np.argmax(merit - _TIE_BREAK * np.abs(lines).mean(axis=1))], 0.0, true.sum())

    # Then each label's own, while the others keep the shared one.
    other_hits, other_given = (
        own.sum() - own for own in (hits[labels, _places(shared)], given[labels, _places(shared)])
    )
    micro = ratio(2 * (other_hits[:, None] + hits), true.sum() + other_given[:, None] + given)
    merit = micro_weight * micro + macro_terms - _TIE_BREAK * np.abs(_GRID - shared[:, None])
    return _shrunk(_GRID[merit.argmax(axis=1)], shared, true)


def _counts_above(logits: Floats, counted: Indicators) -> Floats:
    """[labels, grid]: how many of the `counted` scores pass each threshold. One that is close counts in part."""
    labels, size = logits.shape[1], len(_GRID)
    cells = (_places(logits) + size * np.arange(labels))[counted]
    histogram = np.bincount(cells, minlength=labels * size).reshape(labels, size)
    return np.asarray(histogram @ sigmoid((_GRID[:, None] - _GRID) / (_BLUR / 2)))


def _places(logits: Floats) -> np.ndarray:
    """The nearest place in the grid."""
    places = np.rint((np.nan_to_num(logits) - _GRID[0]) / _STEP)  # a network that diverged is told by its loss
    return np.asarray(np.clip(places, 0, len(_GRID) - 1), dtype=np.int64)


def _shrunk(fitted: Floats, usual: Floats | float, examples: np.ndarray) -> Floats:
    return np.asarray(usual + (fitted - usual) * examples / (examples + _HALF_TRUSTED))
