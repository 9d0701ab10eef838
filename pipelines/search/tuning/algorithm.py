"""The allocator as Tune's search algorithm."""

import json
import shutil
import time
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from ray.tune import Experiment
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.search import SearchAlgorithm

from seqarena.pipelines.search.allocator import Allocator
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.pipelines.search.store import TrialStore
from seqarena.pipelines.search.trial import TrialData
from seqarena.pipelines.search.tuning.trainable import config_of, results_of, spec_of


class AllocatorSearch(SearchAlgorithm):
    """Makes a Tune trial of each of the allocator's proposals. It has no state to save: the records are its state."""

    def __init__(self, allocator: Allocator, experiment: Experiment, store: TrialStore, data: TrialData) -> None:
        self.allocator, self.store, self.data, self._experiment = allocator, store, data, experiment
        self.active: dict[str, TuneTrial] = {}
        """The trials that the allocator waits for."""
        self._latest_starts: dict[str, float] = {}
        self._unknown_to_tune = dict(store.earlier)
        self._replacements: list[TuneTrial] = []
        self._ended: list[TuneTrial] = []
        self._uploading: list[TuneTrial] = []

    def add_configurations(self, experiments: object) -> None:
        """The experiment is known already, because Tune does not call this when it resumes."""

    def next_trial(self) -> TuneTrial | None:
        if self._unknown_to_tune:  # they began and ended after Tune last saved its state
            trial_id, record = self._unknown_to_tune.popitem()
            return self._trial(record.order, trial_id)
        if self._replacements:
            return self._replacements.pop()
        if spec := self.allocator.propose():
            self.allocator.start(spec)
            return self._activate(self._trial(spec), spec)
        if not self.active:
            self.set_finished()  # type: ignore[no-untyped-call]
        return None

    def save_to_dir(self, dirpath: str, **kwargs: object) -> None:
        """Tune is about to upload all the logs that it holds. Drop those of ended trials that it has uploaded once."""
        uploaded, self._uploading, self._ended = self._uploading, self._ended, []
        with suppress(Exception):  # the last upload failed, so they stay for the next
            self._experiment.storage.syncer.wait()
            for trial in uploaded:
                shutil.rmtree(str(trial.local_path), ignore_errors=True)

    def admit(self, trial: TuneTrial) -> None:
        """See a trial that Tune adds. One that it has restored unfinished goes on, if this search still wants it."""
        self._unknown_to_tune.pop(trial.trial_id, None)
        if trial.is_finished() or trial.trial_id in self.active:
            return
        if record := self.store.earlier.get(trial.trial_id):
            self._restore_results(trial, record)
        elif self.store.is_current(trial.trial_id) and self.allocator.wants(spec := spec_of(trial.config)):
            self.allocator.start(spec := self.allocator.renewed(spec))
            self._activate(trial, spec).set_config(config_of(spec))
            if trial.checkpoint:
                trial.checkpoint.path = self.store.surviving(trial.checkpoint.path)
            return
        trial.set_status(TuneTrial.TERMINATED)

    def overdue(self) -> list[TuneTrial]:
        """The trials that still wait for resources when their time is up."""
        pending = (trial for trial in self.active.values() if trial.status == TuneTrial.PENDING)
        return [trial for trial in pending if time.time() > self._latest_starts[trial.trial_id]]

    def finish(self, trial_id: str, record: Trial) -> None:
        self._ended.append(self.active.pop(trial_id))
        del self._latest_starts[trial_id]
        self.allocator.finish(record)

    def replace(self, lost: TuneTrial) -> None:
        """Go on from the checkpoint of a trial that Tune gave up without using its retries."""
        del self.active[lost.trial_id], self._latest_starts[lost.trial_id]
        trial = self._trial(spec := spec_of(lost.config))
        if lost.latest_checkpoint_result:
            trial.on_checkpoint(lost.latest_checkpoint_result)
        self._replacements.append(self._activate(trial, spec))

    def _restore_results(self, trial: TuneTrial, record: Trial) -> None:
        """Tell Tune and its viewers what a trial reported just before its driver died."""
        trial.init_local_path()
        with (Path(str(trial.local_path)) / "result.json").open("w") as log:
            for iteration, result in enumerate(results_of(record, self.data), start=1):
                result |= {"training_iteration": iteration, "trial_id": trial.trial_id, "config": trial.config}
                trial.update_last_result(result)
                print(json.dumps(result), file=log)

    def _activate(self, trial: TuneTrial, spec: TrialSpec) -> TuneTrial:
        self.active[trial.trial_id], self._latest_starts[trial.trial_id] = trial, self.allocator.latest_start(spec)
        return trial

    def _trial(self, spec: TrialSpec, trial_id: str | None = None) -> TuneTrial:
        return TuneTrial(
            self._experiment.run_identifier,
            config=config_of(spec),
            evaluated_params={"family": spec.family, **spec.settings},
            trial_id=trial_id or self.store.new_id(spec),
            trial_dirname_creator=attrgetter("trial_id"),
            storage=self._experiment.storage,
            checkpoint_config=self._experiment.checkpoint_config,
            max_failures=self._experiment.spec["max_failures"],
        )
