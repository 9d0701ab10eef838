"""The schedulers that `--scheduler` names, one for each family.

Those that stop trials compare the lowest error so far. A trial that they stop has therefore been beaten by another of
its family, and needs no Bundle.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ray.tune.experiment import Trial as TuneTrial
from ray.tune.schedulers import (
    ASHAScheduler,
    FIFOScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    TrialScheduler,
)

from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.candidates import CandidateFamily, nearest
from seqarena.pipelines.search.tuning.algorithm import AllocatorSearch
from seqarena.pipelines.search.tuning.searchers import built, tune_space
from seqarena.pipelines.search.tuning.trainable import config_of, results_of, spec_of

# Where no scheduler is named. Schedules differ in length, by their settings and by the clock, so epochs do not compare.
_BY_PROGRESS: dict[str, Any] = {"time_attr": "progress", "grace_period": 0.35, "reduction_factor": 2, "max_t": 1}
_SPARED_TRIALS = 3  # likewise: a family's first trials would be judged by only one or two others
_BY_LOWEST_ERROR: dict[str, Any] = {"time_attr": "epoch", "metric": "lowest_error", "mode": "min"}


def scheduler_for(candidate: CandidateFamily, search: Search) -> TrialScheduler | None:
    """None if its trials run to their end.

    Unless a scheduler is named, trials are stopped only under a budget: the decisions depend on timing, and know
    nothing of latency. The worse half is then stopped at 35% of each trial's own schedule, and again at 70%.
    """
    if candidate.is_neural and search.scheduler:
        return built("scheduler", _BUILDERS[search.scheduler["name"]], search.scheduler, candidate)
    if candidate.is_neural and search.budget_seconds and not search.max_latency:
        return ASHAScheduler(**_BY_LOWEST_ERROR | _BY_PROGRESS, stop_last_trials=False)
    return None


def _asha(candidate: CandidateFamily, max_t: int = 10**9, **arguments: Any) -> TrialScheduler:
    # No trial is planned beyond `max_t`, so each gets to save its Bundle there.
    return ASHAScheduler(**_BY_LOWEST_ERROR, max_t=max_t, stop_last_trials=False, **arguments)


def _median(candidate: CandidateFamily, grace_period: float = 2, **arguments: Any) -> TrialScheduler:
    # A paused trial would start again from its last checkpoint, which may be a minute old.
    never_pause: dict[str, Any] = {"min_time_slice": math.inf, "hard_stop": True}
    return MedianStoppingRule(**_BY_LOWEST_ERROR, **never_pause, grace_period=grace_period, **arguments)


def _pbt(candidate: CandidateFamily, perturbation_interval: float = 2, **arguments: Any) -> TrialScheduler:
    def within_the_space(config: dict[str, Any]) -> dict[str, Any]:
        return config | {key: nearest(config[key], domain) for key, domain in candidate.space.items()}

    mutations = tune_space(candidate.space)
    mutations |= {key: choices for key, choices in candidate.space.items() if isinstance(choices, list)}
    return PopulationBasedTraining(
        time_attr="epoch",
        metric="error",
        mode="min",
        synch=False,
        perturbation_interval=perturbation_interval,
        hyperparam_mutations=mutations,
        custom_explore_fn=within_the_space,
        **arguments,
    )


_BUILDERS: dict[str, Callable[..., TrialScheduler | None]] = {
    "asha": _asha,
    "median": _median,
    "pbt": _pbt,
    "fifo": lambda candidate: None,
}


class PerFamilyScheduler(FIFOScheduler):
    """Hands each trial to its family's own scheduler, since the epochs of different families do not compare."""

    def __init__(self, search: AllocatorSearch) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._search, self._allocator = search, search.allocator
        families, settings = self._allocator.families, self._allocator.search
        self._schedulers = {name: scheduler_for(family.candidate, settings) for name, family in families.items()}
        self._is_pbt, self._has_added = settings.scheduler_name == "pbt", False

    def on_trial_add(self, tune_controller: Any, trial: TuneTrial) -> None:
        self._search.admit(trial)
        scheduler, record = self._scheduler_of(trial), self._search.store.earlier.get(trial.trial_id)
        if trial.trial_id in self._search.active:
            self._keep_actors_warm(tune_controller, trial)
        if scheduler and trial.trial_id in self._search.active:
            scheduler.on_trial_add(tune_controller, trial)
        elif scheduler and record and self._search.store.is_current(trial.trial_id) and not self._is_pbt:
            # Tune does not save a scheduler's state, so a resumed search shows it the earlier curves again.
            scheduler.on_trial_add(tune_controller, trial)
            for result in results_of(record, self._search.data):
                if self.on_trial_result(tune_controller, trial, result) != self.CONTINUE:
                    break

    def on_trial_result(self, tune_controller: Any, trial: TuneTrial, result: dict[str, Any]) -> str:
        scheduler, before = self._scheduler_of(trial), trial.config
        if scheduler is None or result.get("progress", 1) >= 1:  # a checkpoint, the last epoch, or the scores
            return self.CONTINUE
        decision: str = scheduler.on_trial_result(tune_controller, trial, result)
        if trial.config is not before:  # PBT has copied another trial's config, with that trial's number and limits
            settings = spec_of(trial.config).settings
            trial.set_config(config_of(spec_of(before).model_copy(update={"settings": settings})))
        is_spared = self._allocator.search.scheduler is None and spec_of(before).number < _SPARED_TRIALS
        return self.CONTINUE if is_spared else decision

    def choose_trial_to_run(self, tune_controller: Any) -> TuneTrial | None:
        """None makes Tune start trials in order. A chosen one would swap its own starting actor for any idle one."""
        for trial in self._search.overdue():
            tune_controller.stop_trial(trial)
        return next((trial for trial in self._search.active.values() if trial.status == TuneTrial.PAUSED), None)

    def _scheduler_of(self, trial: TuneTrial) -> TrialScheduler | None:
        """A rerun, for longer or with another seed, has won its place already."""
        spec = spec_of(trial.config)
        return None if spec.repeat or spec.rerun else self._schedulers.get(spec.family)

    def _keep_actors_warm(self, tune_controller: Any, trial: TuneTrial) -> None:
        """Tune keeps one idle actor, and has no setting for more. They can stay if any trial can use any of them."""
        shapes = {family.resources for family in self._allocator.families.values()}
        if not self._has_added and len(shapes) == 1 and self._allocator.capacity.single_node:
            with suppress(AttributeError):  # without this cache, searches are only slower
                cache = tune_controller._tune_controller._actor_cache
                cache.increase_max(trial.placement_group_factory, self._allocator.slots)
        self._has_added = True
