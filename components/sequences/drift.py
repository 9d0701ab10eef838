"""Drift in the sequences of requests: in their length, and in the level and the spread of each channel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import format_number
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Prediction, Task
from seqarena.components.evaluation.counts import Floats
from seqarena.components.sequences.schema import Recording

_MOST_SEQUENCES = 2000
_USUAL = (0.01, 0.99)
_TOLERANCE = 0.2  # the share of requests that may be unusual
_LENGTH_SLACK, _SPREAD_SLACK = 1.25, 1.5  # factors; or training sequences that are all alike would allow no change
_LEVEL_SLACK = 0.25  # in the channel's standard deviations


class SequenceLength(DriftSignal):
    """The range of the usual numbers of steps."""

    name = "sequence_length"

    low: int
    high: int

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        low, high = np.quantile([len(one.values) for one in _sample(task, train)], _USUAL, method="nearest").tolist()
        return cls(low=low, high=high)

    def read(self, instance: Recording, prediction: Prediction) -> int:
        return len(instance.values)

    def score(self, readings: Sequence[int]) -> tuple[float, str]:
        unusual = sum(not self.low / _LENGTH_SLACK <= steps <= self.high * _LENGTH_SLACK for steps in readings)
        usual = f"{self.low:,}" if self.low == self.high else f"{self.low:,} to {self.high:,}"
        return _score(unusual, len(readings)), (
            f"Of the last {len(readings):,} sequences, {unusual:,} are much longer or shorter than in training. "
            f"Their median is {np.median(readings):,.0f} steps, where training had {usual}."
        )


class ChannelValues(DriftSignal):
    """The usual range of a sequence's mean and standard deviation in each channel, with some slack."""

    name = "channel_values"

    channels: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    """The channels' means, and then their standard deviations."""

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        low, high = np.quantile([_figures(one) for one in _sample(task, train)], _USUAL, axis=0)
        count, slack = task.spec.channels, _LEVEL_SLACK * np.array(task.spec.std)
        return cls(
            channels=task.spec.names or tuple(str(number + 1) for number in range(count)),
            low=(*(low[:count] - slack), *(low[count:] / _SPREAD_SLACK - 1e-6 * slack)),
            high=(*(high[:count] + slack), *(high[count:] * _SPREAD_SLACK + 1e-6 * slack)),
        )

    def read(self, instance: Recording, prediction: Prediction) -> Floats:
        return _figures(instance)

    def score(self, readings: Sequence[Floats]) -> tuple[float, str]:
        """Score the figure that is out of its range most often."""
        figures = np.array(readings)
        unusual = ((figures < self.low) | (figures > self.high)).sum(axis=0)
        worst = int(unusual.argmax())
        is_spread, channel = divmod(worst, len(self.channels))
        median, low, high = map(format_number, (float(np.median(figures[:, worst])), self.low[worst], self.high[worst]))
        return _score(int(unusual[worst]), len(readings)), (
            f"Of the last {len(readings):,} sequences, {unusual[worst]:,} have an unusual "
            f"{'standard deviation' if is_spread else 'mean'} in the channel '{self.channels[channel]}'. "
            f"Its median is {median}, and {low} to {high} is usual."
        )


def _sample(task: Task[Any, Any, Any], train: pd.DataFrame) -> Sequence[Recording]:
    return task.cases(train.sample(min(len(train), _MOST_SEQUENCES), random_state=0), None).instances


def _figures(instance: Recording) -> Floats:
    return np.concatenate([instance.values.mean(axis=0), instance.values.std(axis=0)])


def _score(unusual: int, readings: int) -> float:
    return unusual / readings / (_TOLERANCE + chance(readings))
