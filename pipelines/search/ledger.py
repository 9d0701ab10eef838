"""Finished trials on disk, so that an interrupted search resumes and a larger one extends it."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.outbox import ARCHIVE, CHECKPOINT, Outbox
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, TRIAL_OUTPUTS, Trial, TrialSpec
from seqarena.runtime.storage import Storage

_RECENT = "recent.json"
_PROBLEMS_KEPT = 3


class Ledger:
    """The trials of one problem: one training and validation part, seed and metric. Each family has its own shelf.

    Workers leave their trials in the `exchange`, and the driver unpacks them under `root`. Given `storage`, the
    archives stay there, so that a driver on another machine finds them.
    """

    def __init__(self, root: Path, problem: str, storage: Storage | None = None) -> None:
        self.root = root / problem
        self.root.mkdir(parents=True, exist_ok=True)
        self._all = storage or Storage(str(root))
        self.exchange, self._keeps_archives = self._all / problem, storage is not None
        self._shelves: dict[str, Path] = {}

    def open(self, candidates: Sequence[CandidateFamily], search: Search) -> list[Trial]:
        """The trials that these candidate families have already finished, with the same settings and space."""
        for candidate in candidates:
            # A family that gets one trial, sized to the budget, can use a larger budget only by starting again.
            trains = candidate.kind in ("neural", "baseline") and not candidate.per_series
            sized = candidate.kind == "pretrained" or (search.trials == 1 and trains)
            key = fingerprint(candidate.name, candidate.first, candidate.space, sized and search.budget_seconds)
            self._shelves[candidate.name] = self.root / key
            for archive in sorted((shelf := self.exchange / key).files()):
                name = archive.removesuffix(ARCHIVE)
                if name != archive and not (self.root / key / name).exists():
                    self.collect(Outbox(shelf / name))
        return [trial for family in self._shelves for trial in self._trials(family)]

    def outbox(self, order: TrialSpec) -> Outbox:
        return Outbox(self.exchange / self._shelves[order.family].name / _name(order))

    def collect(self, outbox: Outbox) -> Trial:
        """Take in the trial that a worker has left."""
        with tempfile.TemporaryDirectory(dir=self.root) as scratch:
            trial = outbox.unpack(folder := Path(scratch) / "trial")
            had_bundle = (folder / TRIAL_BUNDLE).exists()
            self.add(trial, folder)
        if not (self._keeps_archives and self._folder(trial).exists()):
            outbox.archive.delete()
        elif had_bundle and not self.bundle(trial).exists():
            outbox.archive.put_folder(self._folder(trial))
        if trial.status != "failed":
            outbox.checkpoint(trial.order).delete()
        return trial

    def prune(self) -> None:
        """Once the search is over: free the checkpoints of its unfinished trials, and all of older problems."""
        for name in self.exchange.files():
            if name.endswith(CHECKPOINT):
                (self.exchange / name).delete()
        known = json.loads((self._all / _RECENT).read() or "[]")
        recent = [self.root.name, *(problem for problem in known if problem != self.root.name)]
        for problem in recent[_PROBLEMS_KEPT:]:
            (self._all / problem).delete()
            shutil.rmtree(self.root.with_name(problem), ignore_errors=True)
        (self._all / _RECENT).write(json.dumps(recent[:_PROBLEMS_KEPT]).encode())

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
        return json.loads((self.exchange / f"{key}.json").read() or "null")

    def remember(self, key: str, document: Any) -> None:
        (self.exchange / f"{key}.json").write(json.dumps(document).encode())

    def _folder(self, trial: Trial) -> Path:
        return self._shelves[trial.order.family] / _name(trial.order)

    def _trials(self, family: str) -> list[Trial]:
        files = sorted(self._shelves[family].glob(f"*/{TRIAL_FILE}"))
        return [Trial.model_validate_json(file.read_bytes()) for file in files]


def _name(order: TrialSpec) -> str:
    return f"{order.number:05d}-{order.repeat}"


def _outdoes(other: Trial, trial: Trial) -> bool:
    """Whether `other` is preferred under any latency limit and any trial count that admits `trial`."""
    if other.error is None or trial.error is None or other.order.repeat:
        return False
    return (
        other.order.number < trial.order.number and other.error <= trial.error and other.latency_ms <= trial.latency_ms
    )
