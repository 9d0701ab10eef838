"""Drift in text length: requests that are much shorter or longer than the training texts."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Prediction, Task
from seqarena.components.text.drift.sampling import sample_texts, text_of

_LEVELS = np.arange(1, 20) / 20
_SLACK = 1.25  # lengths this close are alike, or texts that all have one length would drift by a character
_TOLERANCE, _MOST = 0.25, 0.9


class TextLength(DriftSignal):
    """Quantiles of the training texts' lengths in characters, which suit any script and are cheap to count."""

    name = "text_length"

    texts: int = Field(ge=1)
    quantiles: tuple[int, ...] = Field(min_length=len(_LEVELS), max_length=len(_LEVELS))

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        texts = sample_texts(task, train)
        return cls(texts=len(texts), quantiles=np.quantile([*map(len, texts)], _LEVELS, method="nearest").tolist())

    def read(self, instance: Any, prediction: Prediction) -> int:
        return len(text_of(instance))

    def score(self, readings: Sequence[int]) -> tuple[float, str]:
        """Score the lengths by their Kolmogorov-Smirnov distance, ignoring differences within `_SLACK`."""
        lengths, usual = np.sort(readings), np.array(self.quantiles)
        shorter = np.searchsorted(lengths, usual / _SLACK, side="left") / len(lengths) - _LEVELS
        longer = _LEVELS - np.searchsorted(lengths, usual * _SLACK, side="right") / len(lengths)
        limit = min(_TOLERANCE + 1.5 * chance(len(lengths), self.texts), _MOST)
        now = np.quantile(lengths, _LEVELS, method="nearest").tolist()
        return float(max(shorter.max(), longer.max(), 0) / limit), (
            f"The last {len(lengths):,} texts have a median length of {_spread(now)}; "
            f"the training texts had {_spread(self.quantiles)}."
        )


def _spread(quantiles: Sequence[int]) -> str:
    return f"{quantiles[len(quantiles) // 2]:,} characters (nine in ten from {quantiles[0]:,} to {quantiles[-1]:,})"
