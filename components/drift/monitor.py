"""Compare the latest requests to one model with the profile of its training data."""

import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction
from seqarena.components.drift.profile import Profile
from seqarena.components.drift.reference import Signal

WINDOW = 500  # instances


class Monitor:
    """A sliding window of requests. It keeps a few numbers for each instance, never a text, and is thread-safe."""

    def __init__(self, profile: Profile) -> None:
        self._references = profile.references
        self._readings: dict[str, deque[Any]] = {name: deque(maxlen=WINDOW) for name in self._references}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, folder: Path, bundle: Bundle) -> Self | None:
        """A monitor for `bundle`, which was loaded from `folder`. None if it has no profile."""
        if (profile := Profile.read(folder)) is None:
            return None
        if profile.task != bundle.task.name:
            raise InputError(f"The Bundle {folder} is for {bundle.task.name}, but its profile is for {profile.task}.")
        return cls(profile)

    def observe(self, instances: Sequence[Any], predictions: Sequence[Prediction]) -> None:
        """Add parsed instances and their predictions to the window."""
        latest = list(zip(instances[-WINDOW:], predictions[-WINDOW:], strict=True))
        for name, reference in self._references.items():
            readings = [reading for pair in latest if (reading := reference.read(*pair)) is not None]
            with self._lock:
                self._readings[name].extend(readings)

    def signals(self) -> list[Signal]:
        """The signals that have enough readings to be scored."""
        signals = []
        for name, reference in self._references.items():
            with self._lock:
                readings = list(self._readings[name])
            if len(readings) >= reference.least:
                score, message = reference.judge(readings)
                signals.append(Signal(name, score, score > 1, message))
        return signals
