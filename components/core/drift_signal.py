"""The interface of a drift signal: a summary of the training data, and how requests are compared with it."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from seqarena.components.base.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.bundle import Manifest
    from seqarena.components.core.task import Prediction, Task


class DriftSignal(Settings):
    """Its fields summarise the training data, and are stored under its `name` in the Bundle's profile."""

    name: ClassVar[str]
    fewest_readings: ClassVar[int] = 20

    @classmethod
    @abstractmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        """Summarise a sample of `train`, in about a second. None if there is nothing to compare requests with."""

    @abstractmethod
    def read(self, instance: Any, prediction: Prediction) -> Any:
        """Reduce one parsed instance to a small reading; None if it is irrelevant to this signal."""

    @abstractmethod
    def score(self, readings: Sequence[Any]) -> tuple[float, str]:
        """The distance from the training data, where above 1 is drift, and a sentence with the figures of both."""


def chance(*sizes: float) -> float:
    """Twice the largest standard error of the difference between shares in samples of these sizes."""
    return math.sqrt(sum(1 / size for size in sizes))
