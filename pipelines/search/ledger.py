"""Finished trials on disk, so that an interrupted search resumes and a larger one extends it."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqarena.pipelines.experiment import Search
from seqarena.pipelines.search.entrants import Entrant
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, TRIAL_OUTPUTS, Trial
from seqarena.runtime.workspace import write_whole


def fingerprint(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=repr).encode()).hexdigest()[:16]


class Ledger:
    """The trials of one problem: one training and validation part, seed and metric. Each family has its own shelf."""

    def __init__(self, root: Path, problem: str) -> None:
        self.root = root / problem
        self.root.mkdir(parents=True, exist_ok=True)
        self._shelves: dict[str, Path] = {}

    def open(self, entrants: Sequence[Entrant], search: Search) -> list[Trial]:
        """The trials that these entrants have already finished, with the same settings and space."""
        for entrant in entrants:
            # A family that gets one trial, sized to the budget, can use a larger budget only by starting again.
            trains = entrant.kind in ("neural", "baseline") and not entrant.per_series
            sized = entrant.kind == "pretrained" or (search.trials == 1 and trains)
            key = fingerprint(entrant.name, entrant.first, entrant.space, sized and search.budget_seconds)
            self._shelves[entrant.name] = self.root / key
        return [trial for family in self._shelves for trial in self._trials(family)]

    def add(self, trial: Trial, folder: Path) -> None:
        """Take over a trial's `folder`, which must be on the same file system.

        A skipped or failed trial is not kept: with more time, or after a repair, it deserves another go.
        """
        if trial.status not in ("scored", "diverged"):
            return
        if trial.order.repeat or any(_outdoes(other, trial) for other in self._trials(trial.order.family)):
            shutil.rmtree(folder / TRIAL_BUNDLE, ignore_errors=True)  # it can never be its family's best
            (folder / TRIAL_OUTPUTS).unlink(missing_ok=True)
        self._shelves[trial.order.family].mkdir(exist_ok=True)
        folder.rename(self._folder(trial))

    def bundle(self, trial: Trial) -> Path:
        return self._folder(trial) / TRIAL_BUNDLE

    def outputs(self, trial: Trial) -> Path:
        """Its validation forecasts, from which an ensemble is made."""
        return self._folder(trial) / TRIAL_OUTPUTS

    def recall(self, key: str) -> Any:
        """What was remembered under `key`, or None."""
        path = self.root / f"{key}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def remember(self, key: str, document: Any) -> None:
        write_whole(self.root / f"{key}.json", json.dumps(document))

    def _folder(self, trial: Trial) -> Path:
        return self._shelves[trial.order.family] / f"{trial.order.number:05d}-{trial.order.repeat}"

    def _trials(self, family: str) -> list[Trial]:
        files = sorted(self._shelves[family].glob(f"*/{TRIAL_FILE}"))
        return [Trial.model_validate_json(file.read_bytes()) for file in files]


def _outdoes(other: Trial, trial: Trial) -> bool:
    """Whether `other` is preferred under any latency limit and any trial count that admits `trial`."""
    if other.error is None or trial.error is None or other.order.repeat:
        return False
    return (
        other.order.number < trial.order.number and other.error <= trial.error and other.latency_ms <= trial.latency_ms
    )
