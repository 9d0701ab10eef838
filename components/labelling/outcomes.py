"""Reduce each case's probabilities to the few numbers that the metrics need, a batch of cases at a time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqarena.components.evaluation.counts import Floats
from seqarena.components.labelling.schema import MOST_SCORES

_LEAST_PROBABILITY = np.finfo(np.float64).eps  # as in scikit-learn's log loss
_BATCHES_KEPT = 8


class Outcomes(NamedTuple):
    """For each case: the likeliest label, its probability, and the case's term of each metric that is a mean."""

    chosen: Sequence[str]
    confidence: Floats
    terms: dict[str, Floats]


def read_outcomes(labels: Sequence[str], batches: Iterable[Floats], truth: Sequence[str]) -> Outcomes:
    """The outcomes of the cases whose [cases, labels] probabilities come in `batches`.

    ROC AUC compares each case with those of the other labels. If their probabilities are too many to keep, it compares
    each case with a fixed random sample of them.
    """
    count, index = len(truth), {label: column for column, label in enumerate(labels)}
    targets = np.array([index.setdefault(label, len(index)) for label in truth], dtype=np.int64)
    most = max(_BATCHES_KEPT * MOST_SCORES // max(len(labels), 1), 2)
    sample = np.sort(np.random.default_rng(0).permutation(count)[:most])
    kept = np.empty((len(labels), len(sample)))
    best, confidence, true = np.empty(count, dtype=np.int64), np.empty(count), np.zeros(count)
    end = 0
    for scores in batches:
        start, end = end, end + len(scores)
        best[start:end], confidence[start:end] = scores.argmax(axis=1), scores.max(axis=1)
        known = np.flatnonzero(targets[start:end] < len(labels))  # a label that the model lacks has probability 0
        true[start + known] = scores[known, targets[start + known]]
        first, last = np.searchsorted(sample, [start, end])
        kept[:, first:last] = scores[sample[first:last] - start].T
    terms = {"log_loss": -np.log(np.maximum(true, _LEAST_PROBABILITY))}
    if len(np.unique(targets[sample])) > 1:
        terms["roc_auc"] = _auc_terms(targets, true, sample, kept)
    return Outcomes([labels[column] for column in best.tolist()], confidence, terms)


def _auc_terms(targets: NDArray[np.int64], true: Floats, sample: NDArray[np.int64], kept: Floats) -> Floats:
    """A term for each case whose mean is the ROC AUC of each true label against the rest, averaged over the labels.

    The terms vary as the cases' influence on it does (DeLong et al., 1988), so they can be resampled like counts.
    `true` has each case's probability of its own label, and `kept` is [labels, sample].
    """
    present, sizes = np.unique(targets, return_counts=True)
    members = np.split(np.argsort(targets, kind="stable"), np.cumsum(sizes)[:-1])
    won, influence, sampled = np.empty(len(targets)), np.zeros(len(targets)), targets[sample]
    for label, cases in zip(present.tolist(), members, strict=True):
        is_other = sampled != label
        others = kept[label, is_other] if label < len(kept) else np.zeros(is_other.sum())
        won[cases] = _share_below(true[cases], others)
        lost = 1 - _share_below(others, true[cases])
        influence[sample[is_other]] += (lost - lost.mean()) / len(lost) / len(present)
    weights = 1 / (len(present) * np.bincount(targets)[targets])
    auc = (won * weights).sum()
    return np.asarray(auc + len(targets) * (influence + (won - auc) * weights))


def _share_below(values: Floats, others: Floats) -> Floats:
    """The share of `others` that is below each of `values`. A tie counts as half."""
    others = np.sort(others)
    return np.asarray((others.searchsorted(values, "left") + others.searchsorted(values, "right")) / (2 * len(others)))
