"""A replica's counters, and its notices for the operator."""

from bisect import bisect_left
from collections import Counter, deque
from typing import Any, TypeAlias

from seqarena.serving.base.background import logger

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0, 30.0)

Counts: TypeAlias = Counter[tuple[Any, ...]]
"""Keyed by metric name and label values. A histogram's key ends in a bucket's index, or in "sum" (microseconds)."""
Notice: TypeAlias = tuple[str, str]
"""A line for the operator, as a headline and its detail. Replicas that see the same thing give the same headline."""


class Recorder:
    """Holds counts and notices. Plain integers cost a request next to nothing, and can be summed across replicas."""

    def __init__(self) -> None:
        self.counts: Counts = Counter()
        self.notices: deque[Notice] = deque(maxlen=100)

    def count(self, *key: object, by: int = 1) -> None:
        self.counts[key] += by

    def time(self, metric: str, model: str, version: int | None, seconds: float) -> None:
        self.counts[metric, model, version, bisect_left(BUCKETS, seconds)] += 1
        self.counts[metric, model, version, "sum"] += round(seconds * 1e6)

    def notify(self, headline: str, detail: str = "") -> None:
        logger.warning("%s %s", headline, detail)
        self.notices.append((headline, detail))
