"""Runs a race on Ray Tune: the race is Tune's searcher, and its orders go to warm, reused actors."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.search import Searcher

from seqarena.pipelines.search.commentary import Commentary
from seqarena.pipelines.search.ledger import Ledger
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.race import Race
from seqarena.pipelines.search.records import TRIAL_FILE, Order, Trial
from seqarena.pipelines.search.trial import Materials, Seat, run_trial


def run_on_tune(
    race: Race, materials: Materials, placement: Placement, ledger: Ledger, storage: Path, commentary: Commentary
) -> None:
    """Run trials until the race is over. Each goes into the ledger as it ends, so Tune's own files are scratch."""
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(placement.slots)
    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    shutil.rmtree(storage, ignore_errors=True)
    searcher = _RaceSearcher(race)
    trainable = tune.with_parameters(_run_order, job=_Job(ray.put(materials), placement, storage))
    tune.Tuner(
        tune.with_resources(trainable, placement.trial_resources),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: str(trial.trial_id),
        ),
        run_config=tune.RunConfig(
            name="tune", storage_path=str(storage), verbose=0, callbacks=[_Collector(searcher, ledger, commentary)]
        ),
    ).fit()
    shutil.rmtree(storage, ignore_errors=True)


@dataclass(frozen=True)
class _Job:
    materials: "ray.ObjectRef[Materials]"
    placement: Placement
    storage: Path


@lru_cache(maxsize=1)
def _fetch(materials: "ray.ObjectRef[Materials]") -> Materials:
    return ray.get(materials)


def _run_order(config: dict[str, str], job: _Job) -> None:
    order, placement = Order.model_validate_json(config["order"]), job.placement
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if placement.uses_train and order.is_neural:
            from ray.tune.integration.ray_train import TuneReportCallback

            from seqarena.pipelines.search.on_train import run_on_train

            run_on_train(order, job.materials, placement, job.storage, folder, [TuneReportCallback()])
        else:
            # Ray is asked for one CPU either way, so that the actor can be reused. The race keeps the others idle.
            seat = Seat("cuda" if placement.gpus and order.has_network else "cpu", placement.cores(order.all_cores))
            run_trial(order, _fetch(job.materials), seat, folder, tune.report)
        tune.report({}, checkpoint=tune.Checkpoint.from_directory(scratch))


class _Unpickled:
    """Tune pickles its searcher and callbacks in order to resume. We resume from the ledger instead."""

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()


class _RaceSearcher(_Unpickled, Searcher):
    def __init__(self, race: Race) -> None:
        super().__init__(metric="done", mode="max")  # Tune insists on one; the race reads the trials' own records
        self.race = race
        self.orders: dict[str, Order] = {}

    def suggest(self, trial_id: str) -> Any:
        if (order := self.race.propose()) is None:
            return None if self.race.running else Searcher.FINISHED
        self.race.start(order)
        self.orders[trial_id] = order
        return {"order": order.model_dump_json()}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The collector does this, as only a callback is shown the trial's checkpoint."""

    def get_state(self) -> dict[str, Any]:
        return {}


class _Collector(_Unpickled, tune.Callback):
    def __init__(self, searcher: _RaceSearcher, ledger: Ledger, commentary: Commentary) -> None:
        self.searcher, self.ledger, self.commentary = searcher, ledger, commentary

    def on_trial_result(self, iteration: int, trials: Any, trial: TuneTrial, result: dict[str, Any], **_: Any) -> None:
        if "progress" in result:
            self.commentary.on_progress(self.searcher.orders[trial.trial_id], result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: TuneTrial, **_: Any) -> None:
        assert trial.checkpoint is not None
        with tempfile.TemporaryDirectory(dir=self.ledger.root) as scratch:
            folder = Path(shutil.move(trial.checkpoint.path, Path(scratch) / "trial"))
            record = Trial.model_validate_json((folder / TRIAL_FILE).read_bytes())
            self.ledger.add(record, folder)
        self._finish(record)

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **_: Any) -> None:
        trace = str(trial.get_error() or "its worker died").strip()
        order = self.searcher.orders[trial.trial_id]
        self._finish(Trial(order=order, status="failed", reason=trace.splitlines()[-1][:500], notes=(trace,)))

    def _finish(self, trial: Trial) -> None:
        self.searcher.race.finish(trial)
        self.commentary.on_finish(trial)
