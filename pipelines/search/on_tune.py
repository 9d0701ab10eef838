"""Runs a race on Ray Tune: the race is Tune's searcher, and its trials run on warm, reused actors."""

import os
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from seqarena.pipelines.search.capacity import Capacity
from seqarena.pipelines.search.commentary import ProgressReporter
from seqarena.pipelines.search.launch import RETRIES, Launch
from seqarena.pipelines.search.ledger import Ledger
from seqarena.pipelines.search.outbox import Outbox
from seqarena.pipelines.search.race import Race
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.pipelines.search.trial import run_trial
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import DISK_FULL

_STILLBORN = 0.2  # what a death counts for if the trial had not begun, and so cannot have caused it


def run_on_tune(race: Race, launch: Launch, ledger: Ledger, capacity: Capacity, reporter: ProgressReporter) -> None:
    """Run trials until the race is over. Each goes into the ledger as it ends, so Tune's own files are scratch."""
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(capacity.most_slots)
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    searcher = _RaceSearcher(race, ledger)
    collector = _Collector(searcher, capacity, reporter)
    with tempfile.TemporaryDirectory() as scratch, capacity:
        try:
            tune.Tuner(
                tune.with_resources(tune.with_parameters(_run_order, launch=launch), launch.placement.trial_resources),
                tune_config=tune.TuneConfig(
                    search_alg=searcher,
                    scheduler=_KeepWarm(launch.placement.slots if launch.placement.single_node else 0),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: str(trial.trial_id),
                ),
                run_config=tune.RunConfig(name="tune", storage_path=scratch, verbose=0, callbacks=[collector]),
            ).fit()
        except tune.TuneError as error:
            raise _first_cause(error) from None


def _first_cause(error: BaseException) -> BaseException:
    """What the collector raised, which Tune wraps."""
    while isinstance(error, tune.TuneError) and error.__context__:
        error = error.__context__
    return error


def _run_order(config: dict[str, str], launch: Launch) -> None:
    order, outbox = TrialSpec.model_validate_json(config["order"]), Outbox(Storage(config["outbox"]))
    if outbox.archive.exists():  # a retry, whose worker died just after it had finished
        return
    if launch.placement.uses_train and order.is_neural:
        from ray.tune.integration.ray_train import TuneReportCallback

        from seqarena.pipelines.search.on_train import run_on_train

        run_on_train(order, launch, outbox, [TuneReportCallback()])
        return
    with tempfile.TemporaryDirectory() as scratch:
        # Ray is asked for one CPU either way, so that the actor can be reused. The race keeps the others idle.
        run_trial(order, launch.fetch(), launch.worker_context(order, outbox), Path(scratch), tune.report)
        outbox.archive.put_folder(Path(scratch))


class _Unpickled:
    """Tune pickles its searcher and callbacks in order to resume. We resume from the ledger instead."""

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


class _RaceSearcher(_Unpickled, Searcher):
    def __init__(self, race: Race, ledger: Ledger) -> None:
        super().__init__(metric="done", mode="max")  # Tune insists on one; the race reads the trials' own records
        self.race, self.ledger = race, ledger
        self.orders: dict[str, TrialSpec] = {}
        self.retries: list[TrialSpec] = []

    def suggest(self, trial_id: str) -> Any:
        if self.retries:
            order = self.retries.pop(0)
        elif proposed := self.race.propose():
            self.race.start(order := proposed)
        else:
            return None if self.race.running else Searcher.FINISHED
        self.orders[trial_id] = order
        return {"order": order.model_dump_json(), "outbox": self.ledger.outbox(order).place.location}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The collector does this, as only a callback is shown a trial's error."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _KeepWarm(_Unpickled, FIFOScheduler):
    """Keeps Tune from ending actors that are still wanted, whose successors would import Ray and torch anew."""

    def __init__(self, actors: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._to_keep = actors

    def on_trial_add(self, tune_controller: Any, trial: TuneTrial) -> None:
        """Tune keeps one idle actor, and has no setting for more. If this cache is gone, searches are just slower."""
        with suppress(AttributeError):
            tune_controller._tune_controller._actor_cache.increase_max(trial.placement_group_factory, self._to_keep)
        self._to_keep = 0

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """None, so Tune takes them in order. A chosen one would swap its own starting actor for any idle one."""


class _Collector(_Unpickled, tune.Callback):
    def __init__(self, searcher: _RaceSearcher, capacity: Capacity, reporter: ProgressReporter) -> None:
        self.searcher, self.capacity, self.reporter = searcher, capacity, reporter
        self._deaths: dict[tuple[str, int, int], float] = defaultdict(float)

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        self.capacity.follow(self.searcher.race)

    def on_trial_result(self, iteration: int, trials: Any, trial: TuneTrial, result: dict[str, Any], **_: Any) -> None:
        if "progress" in result:
            self.reporter.on_progress(self.searcher.orders[trial.trial_id], result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: TuneTrial, **_: Any) -> None:
        ledger = self.searcher.ledger
        self._finish(ledger.collect(ledger.outbox(self.searcher.orders[trial.trial_id])))

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **_: Any) -> None:
        """Tune's own retry gives a trial up if it is handed an idle actor that died with the last one."""
        order, file = self.searcher.orders[trial.trial_id], Path(trial.error_file or "")
        trace = file.read_text().strip() if file.is_file() else "its worker died"
        self._deaths[order.key] += 1 if trial.run_metadata.start_time else _STILLBORN
        if self._deaths[order.key] <= RETRIES and DISK_FULL not in trace:
            self.searcher.retries.append(order)
            self.reporter.on_retry(order, trace)
        else:
            self._finish(Trial(order=order, status="failed", reason=trace.splitlines()[-1][:500], notes=(trace,)))

    def _finish(self, trial: Trial) -> None:
        if trial.status == "failed" and DISK_FULL in "".join(trial.notes):
            raise OSError(DISK_FULL)  # or the race would go to whichever family has the smallest files
        self.searcher.race.finish(trial)
        self.reporter.on_finish(trial)
