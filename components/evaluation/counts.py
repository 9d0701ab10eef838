"""Scorecards for metrics that are functions of counts summed over examples: accuracy, F1, BLEU."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from seqarena.components.evaluation.scorecard import Scorecard

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

_FEWEST_CASES = 10
_DRAWS = 2000
_CELLS = 2_000_000  # the most resampling weights, or resampled totals, that are held in memory at once


class CountScorecard(Scorecard):
    """Holds one row of counts for each example, so that resampling the examples is one matrix product."""

    losses: tuple[str, ...] = ()
    """The metrics for which lower is better."""

    def __init__(self, counts: Any) -> None:
        """`counts` is a dense or sparse [examples, columns] array."""
        self.counts = csr_array(counts, dtype=np.float64)
        self.size: int = self.counts.shape[0]

    @abstractmethod
    def measure(self, totals: Floats) -> dict[str, Floats]:
        """Compute each metric from summed counts: [..., columns] -> [...]."""

    def aligned(self, rival: Self) -> tuple[Self, Self]:
        """Both scorecards with matching columns. Override this if the columns depend on the model."""
        return self, rival

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.measure(self.counts.sum(axis=0)).items()}

    def interval(self, metric: str) -> tuple[float, float] | None:
        """A 95% interval from the percentile bootstrap."""
        return self._bootstrap(lambda weights: self.measure(weights @ self.counts)[metric])

    def difference_interval(self, rival: Self, metric: str) -> tuple[float, float] | None:
        mine, theirs = self.aligned(rival)
        return mine._bootstrap(
            lambda weights: (
                mine.measure(weights @ mine.counts)[metric] - theirs.measure(weights @ theirs.counts)[metric]
            )
        )

    def p_value(self, rival: Self, metric: str) -> float | None:
        """Approximate randomisation, which unlike the paired bootstrap keeps its level on few examples."""
        if rival.size != self.size:
            raise ValueError(f"a paired test needs the same cases, not {self.size} and {rival.size}")
        if self.size < _FEWEST_CASES:
            return None
        # The test asks whether the first of the two is higher.
        mine, theirs = rival.aligned(self) if metric in self.losses else self.aligned(rival)
        my_total, their_total = mine.counts.sum(axis=0), theirs.counts.sum(axis=0)
        gaps, measure = theirs.counts - mine.counts, mine.measure
        lead = measure(my_total)[metric] - measure(their_total)[metric]
        rng = np.random.default_rng(0)
        as_large = 0
        for draws in self._chunks():
            swapped = rng.integers(2, size=(len(draws), self.size)) @ gaps
            leads = measure(my_total + swapped)[metric] - measure(their_total - swapped)[metric]
            as_large += int((leads >= lead - 1e-12).sum())
        return (as_large + 1) / (_DRAWS + 1)

    def by_length(self, lengths: ArrayLike, metric: str, bins: int = 5) -> list[dict[str, Any]]:
        """`metric` within quantile bins of the examples' lengths. Equal lengths share a bin."""
        lengths = np.asarray(lengths)
        if not self.size:
            return []
        places = np.searchsorted(np.quantile(lengths, np.arange(1, bins) / bins, method="lower"), lengths)
        return [
            {
                "from": int(lengths[rows].min()),
                "to": int(lengths[rows].max()),
                "count": len(rows),
                "score": float(self.measure(self.counts[rows].sum(axis=0))[metric]),
            }
            for rows in (np.flatnonzero(places == place) for place in np.unique(places))
        ]

    def _bootstrap(self, statistic: Callable[[Ints], Floats]) -> tuple[float, float] | None:
        """The middle 95% of `statistic`, which takes [draws, examples]: how often each example was drawn."""
        if self.size < _FEWEST_CASES:
            return None
        rng = np.random.default_rng(0)
        values = []
        for draws in self._chunks():
            weights = np.stack([np.bincount(rng.integers(self.size, size=self.size), None, self.size) for _ in draws])
            values.append(statistic(weights))
        low, high = np.quantile(np.concatenate(values), [0.025, 0.975])
        return float(low), float(high)

    def _chunks(self) -> Iterator[range]:
        step = max(_CELLS // max(self.counts.shape), 1)
        return (range(start, min(start + step, _DRAWS)) for start in range(0, _DRAWS, step))


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """`part / whole`, or 0 where `whole` is 0."""
    whole = np.asarray(whole, dtype=np.float64)
    return np.asarray(part / np.where(whole == 0, np.inf, whole))
