"""Store a profile of a Bundle's training data, and compare the latest requests with it by the task's signals."""

from __future__ import annotations

import json
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from seqarena.components.base.errors import InputError
from seqarena.components.base.versioned import read_versioned
from seqarena.components.core import catalog
from seqarena.components.core.bundle import PROFILE, Bundle, Manifest
from seqarena.components.core.drift_signal import DriftSignal
from seqarena.components.core.row_requests import bare
from seqarena.components.core.task import Prediction

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
WINDOW = 500  # instances


@dataclass(frozen=True)
class Signal:
    """One drift result. `score` is the distance from the training data over the tolerated one: above 1 is drift."""

    name: str
    score: float
    drifted: bool
    message: str


def write_profile(bundle: Path, train: pd.DataFrame) -> None:
    """Add a profile to a saved Bundle, from the canonical table that it was trained on. Loads no model."""
    manifest = Manifest.read(bundle)
    task = catalog.task_class(manifest.task).restore(manifest.spec)
    fitted = filter(None, (signal.fit(task, manifest, train) for signal in task.drift))
    summaries = {signal.name: signal.model_dump(mode="json") for signal in fitted}
    profile = {"format_version": FORMAT_VERSION, "task": task.name, **summaries}
    (bundle / PROFILE).unlink(missing_ok=True)  # a large one is read-only, and may be shared
    (bundle / PROFILE).write_text(json.dumps(profile), encoding="utf-8")
    manifest.write(bundle)  # which records the profile's hash


class Monitor:
    """A sliding window of requests. It keeps a few numbers for each instance, never a text, and is thread-safe."""

    def __init__(self, signals: Sequence[DriftSignal]) -> None:
        self._windows = [(signal, deque[Any](maxlen=WINDOW)) for signal in signals]
        self._lock = threading.Lock()

    @classmethod
    def of(cls, folder: Path, bundle: Bundle) -> Self | None:
        """A monitor for `bundle`, which was loaded from `folder`. None if it has no profile."""
        task, owner = bundle.task, f"The Bundle {folder}"
        if (profile := read_versioned(folder / PROFILE, FORMAT_VERSION, owner)) is None:
            return None
        if profile.get("task") != task.name:
            raise InputError(f"{owner} is for {task.name}, but its profile is for {profile.get('task')}.")
        stored = [signal for signal in task.drift if signal.name in profile]
        try:
            return cls([signal.model_validate_json(json.dumps(profile[signal.name])) for signal in stored])
        except ValidationError as error:
            raise InputError(f"{owner} is damaged: its {PROFILE} cannot be read (a bad {error.title}).") from None

    def observe(self, instances: Sequence[Any], predictions: Sequence[Prediction]) -> None:
        """Add parsed instances and their predictions to the window."""
        latest = list(zip(map(bare, instances[-WINDOW:]), predictions[-WINDOW:], strict=True))
        for signal, window in self._windows:
            readings = [reading for pair in latest if (reading := signal.read(*pair)) is not None]
            with self._lock:
                window.extend(readings)

    def signals(self) -> list[Signal]:
        """The signals that have enough readings to be scored."""
        scored = []
        for signal, window in self._windows:
            with self._lock:
                readings = list(window)
            if len(readings) >= signal.fewest_readings:
                score, message = signal.score(readings)
                scored.append(Signal(signal.name, float(score), bool(score > 1), message))
        return scored
