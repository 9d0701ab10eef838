"""Turns what Tune sees of a trial into its record, for the store, the allocator, MLflow and the user."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial

from seqarena.components.training.context import History, Point
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.placement.capacity import waiting_for
from seqarena.pipelines.search.records import Trial
from seqarena.pipelines.search.tuning.algorithm import AllocatorSearch
from seqarena.pipelines.search.tuning.progress import ProgressReporter
from seqarena.pipelines.search.tuning.trainable import RECORD, spec_of
from seqarena.runtime.workspace import DISK_FULL

if TYPE_CHECKING:
    from seqarena.pipelines.search.tracking import Tracker

# Tune has statistics of every number in a result, for `get_best_trial`.
_NEVER_RANKED = ("done", "should_checkpoint", "time_this_iter_s", "time_since_restore", "iterations_since_restore")


class Recorder(tune.Callback):
    """Follows the trials that the allocator waits for. It reads none of their files.

    MLflow is written from a thread of its own: Tune's `MLflowLoggerCallback` would make the loop wait for every call.
    """

    def __init__(self, search: AllocatorSearch, project: Project, channel: Channel) -> None:
        self._search, self._allocator, self._store, self._project = search, search.allocator, search.store, project
        self._progress = ProgressReporter(search.data.metric, channel, shows_all=bool(self._allocator.search.trials))
        self._progress.show_leaders(self._allocator)
        self._curves: dict[str, list[Point]] = {}
        self._records: dict[str, Trial] = {}
        self._thread, self._thread_has_failed, self._echo = ThreadPoolExecutor(max_workers=1), False, channel.echo

    def on_trial_start(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        self._curves.setdefault(trial.trial_id, [])
        self._progress.show_leaders(self._allocator)
        self._later(lambda: self._tracker.start_trial(trial.trial_id, spec_of(trial.config)))

    def on_trial_result(self, iteration: int, trials: Any, trial: TuneTrial, result: Any, **info: Any) -> None:
        if record := result.pop(RECORD, None):  # Tune's loggers come after this callback, and need no copy
            self._record(trial, Trial.model_validate_json(record), result["checkpoint_dir_name"])
        elif "progress" in result:
            curve = self._curves[trial.trial_id]
            curve.append(Point(**{key: result.get(key) for key in Point.model_fields}))
            self._progress.on_epoch(spec_of(trial.config), curve[-1])
            self._later(lambda: self._tracker.log_curve(trial.trial_id, curve, self._search.data.scores))

    def on_trial_recover(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        self._progress.on_retry(spec_of(trial.config), _traceback(trial))

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        """Trials end here, since Tune swallows what `on_trial_complete` raises, and reports some errors to no one."""
        shapes: dict[bool, list[Any]] = {True: [], False: []}
        for trial in list(self._search.active.values()):
            if not trial.is_finished():
                resources = self._allocator.families[trial.config["family"]].resources
                shapes[trial.status == TuneTrial.RUNNING].append(resources)
            elif trial.status == TuneTrial.ERROR and trial.should_recover() and trial.trial_id not in self._records:
                self._search.replace(trial)  # it was handed a dead idle actor
            else:
                self._finish(trial)
        self._allocator.capacity.follow(started=shapes[True], pending=shapes[False])

    def on_experiment_end(self, trials: Any, **info: Any) -> None:
        self._thread.shutdown()

    def _record(self, trial: TuneTrial, record: Trial, checkpoint: str | None = None) -> None:
        if record.status == "failed" and DISK_FULL in "".join(record.notes):
            raise OSError(DISK_FULL)  # or the race would go to whichever family has the smallest files
        changes = {"tune_id": trial.trial_id, "checkpoint": checkpoint, "ended_at": time.time()}
        self._records[trial.trial_id] = record.model_copy(update=changes)
        self._store.write(self._records[trial.trial_id])

    def _finish(self, trial: TuneTrial) -> None:
        curve = self._curves.pop(trial.trial_id, [])
        if trial.trial_id not in self._records:
            self._record(trial, self._unreported(trial, curve))
        record = self._records.pop(trial.trial_id)
        self._search.finish(trial.trial_id, record)
        self._store.keep_if_needed(record)
        self._progress.on_finish(record)
        self._progress.show_leaders(self._allocator)
        self._later(lambda: self._tracker.log_trial(record, self._search.data.scores))
        in_use = (other.checkpoint.path for other in self._search.active.values() if other.checkpoint)
        if not any(trial.trial_id in path for path in in_use):  # PBT has trials go on from each other's
            self._later(lambda: self._store.free_weights(trial.trial_id))
        _shrink(trial)

    def _unreported(self, trial: TuneTrial, curve: list[Point]) -> Trial:
        """The record of a trial that ended without one: it crashed, never started, or was stopped by the scheduler."""
        spec, data = spec_of(trial.config), self._search.data
        if trial.status == TuneTrial.ERROR:
            return Trial.failed(spec, _traceback(trial))
        if not (curve and curve[-1].step):
            waited_for = waiting_for(self._allocator.families[spec.family].resources)
            return Trial(order=spec, status="skipped", reason=f"its time ran out before it started; {waited_for}")
        best, last = min(curve, key=lambda point: point.error or 0.0), curve[-1]
        return Trial(
            order=spec,
            status="stopped",
            validation=data.scores(best),
            error=best.error if data.metric in data.scores(best) else None,
            history=History(curve=curve, best=best, ended="pruned", epoch_seconds=last.seconds / last.epoch),
            fit_seconds=last.seconds,
        )

    @cached_property
    def _tracker(self) -> "Tracker":
        from seqarena.pipelines.search.tracking import Tracker  # the first trial need not wait for MLflow's import

        return Tracker(self._project)

    def _later(self, work: Callable[[], object]) -> None:
        """Run `work` in the thread. What it leaves undone is done again once the search is over, or fails there."""

        def attempt() -> None:
            try:
                if not self._thread_has_failed:
                    work()
            except Exception as error:
                self._thread_has_failed = True
                self._echo(f"Warning: MLflow will get the trials only after the search: {type(error).__name__}.")

        self._thread.submit(attempt)


def _shrink(trial: TuneTrial) -> None:
    """Drop the copies and running statistics that Tune would keep of an ended trial, in memory and in each snapshot."""
    trial.metric_n_steps.clear()
    for name in _NEVER_RANKED:
        trial.metric_analysis.pop(name, None)
    if trial.latest_checkpoint_result:
        for name in (RECORD, "config"):
            trial.latest_checkpoint_result.metrics.pop(name, None)
    if trial.has_reported_at_least_once:
        trial.last_result["config"] = trial.config


def _traceback(trial: TuneTrial) -> str:
    file = Path(trial.error_file or "")
    return file.read_text().strip() if file.is_file() else "its worker died"
