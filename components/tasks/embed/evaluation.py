"""How well the cosines of pairs of vectors rank the pairs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seqarena.components.evaluation.counts import Floats, ratio
from seqarena.components.evaluation.scorecard import Scorecard

_FEWEST_PAIRS = 10
_DRAWS = 1000


class SimilarityScorecard(Scorecard):
    """Spearman's correlation of the cosines with the true scores. `vectors` holds each pair's two in turn."""

    def __init__(self, vectors: ArrayLike, truth: Sequence[float]) -> None:
        pairs = np.asarray(vectors, dtype=np.float64).reshape(len(truth), 2, -1)
        self.cosines = ratio(pairs.prod(1).sum(-1), np.linalg.norm(pairs, axis=-1).prod(1))
        self.truth = np.asarray(truth, dtype=np.float64)

    @property
    def metrics(self) -> dict[str, float]:
        return {"spearman": self._spearman(np.arange(len(self.truth)))}

    def interval(self, metric: str) -> tuple[float, float] | None:
        """Return the 95% percentile bootstrap interval, or None if there are too few pairs."""
        if len(self.truth) < _FEWEST_PAIRS:
            return None
        low, high = np.quantile(self._resampled(), [0.025, 0.975])
        return float(low), float(high)

    def p_value(self, rival: Self, metric: str) -> float | None:
        """Return the one-sided p-value of a paired bootstrap, or None if there are too few pairs."""
        if len(self.truth) < _FEWEST_PAIRS:
            return None
        return (int((self._resampled() <= rival._resampled()).sum()) + 1) / (_DRAWS + 1)

    def details(self) -> dict[str, Any]:
        return {}

    def _resampled(self) -> Floats:
        rng, size = np.random.default_rng(0), len(self.truth)
        return np.array([self._spearman(rng.integers(size, size=size)) for _ in range(_DRAWS)])

    def _spearman(self, rows: NDArray[np.int64]) -> float:
        """Return Spearman's correlation over `rows`, or 0 if either side is constant."""
        from scipy.stats import rankdata  # slow to import, and guessing a task imports them all

        ranks = rankdata([self.cosines[rows], self.truth[rows]], axis=1) - (len(rows) + 1) / 2
        return float(ratio(ranks.prod(0).sum(), np.linalg.norm(ranks, axis=1).prod()))
