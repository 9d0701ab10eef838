"""Ridge regression on blocks of features. Leave-one-out errors choose its penalty and how much each block counts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seqarena.components.evaluation.counts import Floats
from seqarena.components.sequences.values import Singles

_PENALTIES = np.logspace(-4, 3, 15)  # for rows of about unit length
_WEIGHING_ROWS = 500
_STANDARD_ERRORS = 2.0  # by which another weight must lower the error, or chance would decide on few rows
_CONSTANT = 1e-5  # a smaller standard deviation is rounding
_MOST_DEVIATIONS = 20
_ROWS_AT_ONCE = 256


class Ridge(NamedTuple):
    """A linear map of standardised features."""

    mean: Singles
    scale: Singles
    weights: Singles
    intercept: Floats

    def predict(self, features: Singles) -> Floats:
        """[rows, columns] -> [rows, outputs]."""
        standard = np.clip((features - self.mean) * self.scale, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.asarray(standard.astype(np.float64) @ self.weights + self.intercept)


class _Solution(NamedTuple):
    error: float
    residuals: Floats
    """Of each row, under the fit that leaves it out."""
    dual: Floats
    """The weights are the features' transpose times this."""


def fit_ridge(
    features: Singles, targets: Floats, widths: Sequence[int], choices: Mapping[int, Sequence[float]]
) -> tuple[Ridge, Floats]:
    """The fitted map, and its prediction for each row when that row is left out.

    Args:
        features: [rows, columns], which are overwritten.
        targets: [rows, outputs].
        widths: The number of columns in each block.
        choices: For each block's number, the weights that it may have, the usual one first.
    """
    mean, intercept = features.mean(axis=0, dtype=np.float64).astype(np.float32), targets.mean(axis=0)
    features -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    scale = np.where(spread > _CONSTANT, 1 / (spread + 10 * _CONSTANT), 0).astype(np.float32)
    features *= scale
    np.clip(features, -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=features)
    features -= (shift := features.mean(axis=0))  # clipping moved the means

    weights = _block_weights(np.split(features, np.cumsum(widths)[:-1], axis=1), targets, choices)
    factors = np.repeat(np.sqrt(np.divide(weights, widths)), widths).astype(np.float32)
    features *= factors
    solution = _solve(*_spectrum(features), targets - intercept)
    slopes = np.zeros((features.shape[1], targets.shape[1]))
    for start in range(0, len(features), _ROWS_AT_ONCE):  # in double precision, without a copy of all the features
        slopes += features[start : start + _ROWS_AT_ONCE].T @ solution.dual[start : start + _ROWS_AT_ONCE]
    slopes *= factors[:, None]
    return Ridge(mean, scale, slopes.astype(np.float32), intercept - shift @ slopes), targets - solution.residuals


def _block_weights(blocks: Sequence[Singles], targets: Floats, choices: Mapping[int, Sequence[float]]) -> Floats:
    """Choose each block's weight in turn, on a sample of the rows."""
    rows = np.random.default_rng(0).permutation(len(targets))[:_WEIGHING_ROWS]
    samples = (block[rows] - block[rows].mean(axis=0) for block in blocks)
    grams = np.stack([sample @ sample.T / sample.shape[1] for sample in samples]).astype(np.float64)
    centred = targets[rows] - targets[rows].mean(axis=0)

    def errors(weights: Floats) -> Floats:
        return np.asarray(np.square(_solve(*_eigen(np.tensordot(weights, grams, 1)), centred).residuals).mean(axis=1))

    best = np.array([choices[block][0] for block in range(len(blocks))], dtype=np.float64)
    lowest = errors(best)
    for block, (_, *others) in choices.items():
        for weight in others:
            weights = np.where(np.arange(len(blocks)) == block, weight, best)
            gains = lowest - (found := errors(weights))
            if gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)):
                best, lowest = weights, found
    return best


def _spectrum(features: Singles) -> tuple[Floats, Floats]:
    """The squared singular values and the left singular vectors, from the smaller of the two Gram matrices."""
    if len(features) <= features.shape[1]:
        return _eigen((features @ features.T).astype(np.float64))
    values, right = _eigen((features.T @ features).astype(np.float64))
    return values, np.asarray(features @ (right / np.sqrt(values)).astype(np.float32))


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-6 * max(values[-1], 1e-6)  # the rest is the rounding of single precision
    return values[kept], vectors[:, kept]


def _solve(values: Floats, vectors: Floats, targets: Floats) -> _Solution:
    """The solution for centred `targets`, with the penalty whose leave-one-out squared error is lowest."""
    projected = vectors.T @ targets.astype(vectors.dtype)
    shrinkage = (values / (values + _PENALTIES[:, None])).astype(vectors.dtype)  # [penalties, components]
    leverage = shrinkage @ np.square(vectors).T + 1 / len(targets)
    best = (np.inf, targets, _PENALTIES[-1])
    for penalty, shrink, own in zip(_PENALTIES, shrinkage, leverage, strict=True):
        residuals = (targets - vectors @ (shrink[:, None] * projected)) / np.maximum(1 - own, 1e-9)[:, None]
        if (error := float(np.square(residuals).mean())) < best[0]:
            best = (error, residuals, penalty)
    dual = vectors @ (projected / (values + best[2])[:, None]).astype(vectors.dtype)
    return _Solution(best[0], best[1], dual.astype(np.float64))
