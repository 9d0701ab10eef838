"""The Tune experiment in the workspace or the storage: where it lies, its records, and which of its weights stay."""

import json
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from seqarena.components.base.errors import InputError, StageError, failing_as_damaged
from seqarena.components.core.bundle import MANIFEST, verify
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Trial, TrialSpec
from seqarena.runtime.storage import Storage

TRAIN_RUN = "train"
"""In a trial's folder, that of its Ray Train job."""

_RECORD, _RECENT, _SNAPSHOT = "trial.json", "recent.json", "experiment_state-"
_PROBLEMS_KEPT = 3
_NFS_SECONDS = 70.0  # NFS may hide another node's new file for a minute


class TrialStore:
    """The trials of one problem, which is a fingerprint of all that must be the same for them to count.

    Tune saves its state only every ten seconds or more. So each trial's record is also written to its folder as it
    ends, and a driver that is killed loses none.
    """

    def __init__(self, problems: Storage, problem: str) -> None:
        """Make this the latest problem, and free the trials of all but the last few."""
        recent = [problem, *(other for other in _recent(problems) if other != problem)]
        for other in recent[_PROBLEMS_KEPT:]:
            (problems / other).delete()
        (problems / _RECENT).write(json.dumps(recent[:_PROBLEMS_KEPT]).encode())
        self.root, self.tune = problems / problem, _experiment(problems, problem)
        self.can_resume = any(name.startswith(_SNAPSHOT) for name in self.tune.files())
        self.earlier = {str(trial.tune_id): trial for trial in latest_records(problems)}
        """The records that earlier searches left, by Tune's id."""
        self._groups: dict[str, str] = {}
        self._with_weights: dict[str, list[Trial]] = defaultdict(list)
        for trial in self.earlier.values():
            self.keep_if_needed(trial)
        for trial, bundle in self.bundles():
            try:
                verify(bundle)
            except InputError:
                self._forget_family(_group(str(trial.tune_id)))

    def resume(self, keys: Mapping[str, str]) -> list[Trial]:
        """The earlier trials that count for the families in `keys`, which has a fingerprint of each one's settings.

        A skipped or failed trial does not: with more time, or after a repair, it deserves another go.
        """
        self._groups = {name: f"{re.sub(r'[^A-Za-z0-9_.]+', '_', name)[-40:]}-{key[:8]}" for name, key in keys.items()}
        current = (trial for trial_id, trial in self.earlier.items() if self.is_current(trial_id))
        return [trial for trial in current if trial.status not in ("skipped", "failed")]

    def new_id(self, spec: TrialSpec) -> str:
        """Tune's id of a trial, which also names its folder. A trial that is tried again gets another."""
        return f"{self._groups[spec.family]}-{spec.number + 1:04d}-{uuid.uuid4().hex[:6]}"

    def is_current(self, trial_id: str) -> bool:
        """Whether the trial's family is in this race, with the same settings and space."""
        return _group(trial_id) in self._groups.values()

    def surviving(self, checkpoint: str) -> str:
        """The path of this checkpoint, or of the next one if Tune deleted it just before its driver died."""
        experiment, trial_id, name = checkpoint.rsplit("/", 2)
        folders = {file.partition("/")[0] for file in (self.tune / trial_id).files() if file.startswith("checkpoint_")}
        return f"{experiment}/{trial_id}/{min((folder for folder in folders if folder >= name), default=name)}"

    def write(self, trial: Trial) -> None:
        (self.tune / f"{trial.tune_id}/{_RECORD}").write(trial.model_dump_json().encode())

    def keep_if_needed(self, trial: Trial) -> None:
        """Spare the trial's Bundle from now on, if it could ever be its family's best."""
        kept = self._with_weights[_group(str(trial.tune_id))]
        if trial.checkpoint and not any(_outdoes(other, trial) for other in kept):
            kept.append(trial)

    def free_weights(self, trial_id: str) -> None:
        """Delete the checkpoints of a trial that has ended, but for a Bundle that is spared."""
        self._free([f"{trial_id}/{name}" for name in (self.tune / trial_id).files()])

    def tidy(self) -> None:
        """Once the search is over, free the checkpoints of unfinished trials too, and Tune's older states."""
        self._free(names := list(self.tune.files()))
        for snapshot in sorted(name for name in names if name.startswith(_SNAPSHOT))[:-1]:
            (self.tune / snapshot).delete()

    def fetch(self, trial: Trial, folder: Path) -> None:
        """Copy a finalist's last checkpoint, which holds its Bundle, to `folder`."""
        from ray.tune import Checkpoint

        checkpoint, began = self.tune / f"{trial.tune_id}/{trial.checkpoint}", time.time()
        while not (checkpoint / TRIAL_BUNDLE).exists():
            if time.time() - began > _NFS_SECONDS:
                raise StageError(
                    f"a worker finished its trial, but {checkpoint.location} is not there. "
                    "Nodes that share no disk need --storage s3://BUCKET/PREFIX"
                )
            time.sleep(1)
        filesystem, path = checkpoint.for_arrow()
        Checkpoint(path, filesystem).to_directory(folder)

    def bundles(self) -> Iterator[tuple[Trial, Path]]:
        """The trials whose Bundles are spared, with the folder of each. There are none in S3."""
        for trial in [trial for trials in self._with_weights.values() for trial in trials]:
            bundle = self.tune / f"{trial.tune_id}/{trial.checkpoint}/{TRIAL_BUNDLE}"
            if bundle.is_folder and (bundle / MANIFEST).exists():
                yield trial, Path(bundle.location)

    def _forget_family(self, group: str) -> None:
        """Have a family start again. It cannot lose one trial alone, since those that it outdid have no Bundle."""
        self._with_weights.pop(group, None)
        for trial_id in reversed([trial_id for trial_id in self.earlier if _group(trial_id) == group]):
            (self.tune / f"{trial_id}/{_RECORD}").delete()
            del self.earlier[trial_id]

    def _free(self, files: list[str]) -> None:
        needed = {f"{t.tune_id}/{t.checkpoint}" for trials in list(self._with_weights.values()) for t in trials}
        folders = {match[1] for file in files if (match := re.match(rf"([^/]+/(checkpoint_\d+|{TRAIN_RUN}))/", file))}
        for folder in folders - needed:
            (self.tune / folder).delete()


def has_record(experiment: Storage, trial_id: str) -> bool:
    return (experiment / f"{trial_id}/{_RECORD}").exists()


def latest_records(problems: Storage) -> list[Trial]:
    """Every trial that has ended in the search that began last, by number."""
    folders = [_experiment(problems, problem) for problem in _recent(problems)[:1]]
    files = (folder / name for folder in folders for name in folder.files() if name.partition("/")[2] == _RECORD)
    trials = []
    for file in files:
        with failing_as_damaged(file.location, "Delete it."):
            trials += [Trial.model_validate_json(content)] if (content := file.read()) else []
    return sorted(trials, key=lambda trial: (trial.order.repeat, trial.order.number))


def _experiment(problems: Storage, problem: str) -> Storage:
    # Searches that start on one Ray in the same second share Tune's staging folder, unless their names differ.
    return problems / problem / f"tune-{problem}"


def _recent(problems: Storage) -> list[str]:
    with failing_as_damaged((file := problems / _RECENT).location, "Delete it."):
        return list(map(str, json.loads(file.read() or "[]")))


def _group(trial_id: str) -> str:
    return trial_id.rsplit("-", 2)[0]


def _outdoes(other: Trial, trial: Trial) -> bool:
    """Whether `other` is preferred under any latency limit and any trial count that admits `trial`."""
    is_earlier = other.order.number < trial.order.number
    return is_earlier and other.rank(None) < trial.rank(None) and other.latency_ms <= trial.latency_ms
