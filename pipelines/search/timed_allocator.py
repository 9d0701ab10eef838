"""Shares a time budget among the families.

Baselines and zero-shot models run first, and then the probes of pretrained families. Each from-scratch family then gets
a slice for its default, fine-tuning follows with all the cores, and what is left goes to the leaders, each getting
about half as much as the one ahead of it.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seqarena.pipelines.search.allocator import FEW_SLOTS, Allocator
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.family_trials import FamilyTrials
from seqarena.pipelines.search.focus import NO_TIME_FROM_SCRATCH, Focus
from seqarena.pipelines.search.pretrained import MIN_PRETRAINED_SECONDS, ZERO_SHOT_SHARE, pretrained_share
from seqarena.pipelines.search.probes import LARGE_PROBE_SHARE
from seqarena.pipelines.search.records import Trial, TrialSpec

_MIN_SLICE = 4.0
_MIN_EPOCHS = 2  # a default that cannot get this far says nothing about its family
_MIN_WRITER_STEPS = 100
_BASELINE_SHARE, _MIN_BASELINE_SECONDS = 0.2, 20.0
_GLOBAL_BASELINE_SHARE = 0.3
_OVERRUN_SHARE = 0.04  # of the budget, which an ensemble may take beyond it rather than drop a member
_TEST_OVERRUN_SHARE = 0.1  # of the budget, which the tests may take beyond it rather than drop a baseline
_DEFAULTS_SHARE = 0.55
_PROBE_SHARE, _SHARED_PROBE_SHARE = 0.8, 0.6  # of the time left; the second where plain fine-tuning is still to come
_MIN_PROBE_SECONDS = 15.0
_CONTENDERS = _UNLIKE_NETWORKS = 4
_MIN_PATIENCE, _BUDGET_SECONDS_PER_PATIENCE = 12, 15
_ACTOR_START_SECONDS = 60.0
# If time runs out before all have run, those that did should at least be unlike each other.
_FIRST_TO_TRY = ("lstm", "cnn", "transformer", "dense", "gru", "lightconv", "block_cnn", "dynamicconv", "block_rnn")


@dataclass
class TimedAllocator(Allocator):
    budget: Budget
    training_rows: int
    focus: Focus | None = None
    """If the race was narrowed to a few networks, none of their time is kept back for a search of their settings."""

    def __post_init__(self, finished: Sequence[Trial]) -> None:
        self._too_slow_to_test: dict[str, float] = {}
        super().__post_init__(finished)
        self._total = self.budget.left(self.leaders())
        self._keeps_reserve = self.focus is not None and self.focus.keeps_network_in_reserve
        if self._unopened("pretrained") and not self._keeps_reserve:
            share = 1 - (self.focus.pretrained_share if self.focus else pretrained_share(self.training_rows))
        else:
            share = 1.0 if self.limit == 1 or self.focus else _DEFAULTS_SHARE
        self._defaults_share = share / self.search.seeds
        self._defaults_end: float | None = None

    def finish(self, trial: Trial) -> None:
        super().finish(trial)
        while slowest := self._slowest_if_tests_overrun():
            self._too_slow_to_test[slowest.order.family] = self.budget.test_seconds(slowest)

    def leaders(self) -> list[Trial]:
        return [best for best in super().leaders() if best.order.family not in self._too_slow_to_test]

    def renewed(self, spec: TrialSpec) -> TrialSpec:
        room = max(self._room(self.budget.left(self.leaders())), _MIN_SLICE)
        seconds = min(spec.seconds or room, room) if spec.is_neural else spec.seconds
        return spec.model_copy(update={"seconds": seconds, "latest": None})

    def latest_start(self, spec: TrialSpec) -> float:
        """A trial that runs on any budget is given the time that its actor needs to start. The naive one must run."""
        if spec.kind == "naive":
            return math.inf
        return spec.latest or max(self.budget.deadline, self.budget.clock() + _ACTOR_START_SECONDS)

    def can_refit(self, members: Sequence[Trial]) -> bool:
        return len(members) == 1 or self.budget.refit_seconds(members) <= self._refit_allowance

    @cached_property
    def _refit_allowance(self) -> float:
        """Read once the search is over. The best family alone may be refitted whatever the time."""
        left = self.budget.left_to_refit(self.finalists()) + _OVERRUN_SHARE * self.budget.seconds
        return max(left, self.budget.refit_seconds(self.leaders()[:1]))

    def _slowest_if_tests_overrun(self) -> Trial | None:
        """Baselines are validated side by side but tested in turn, so each can fit its share while all do not."""
        leaders, allowed = self.leaders(), _TEST_OVERRUN_SHARE * self.budget.seconds
        if self.trains_one or self.budget.left_to_refit(leaders) >= -allowed:
            return None
        beaten = [best for best in leaders[1:] if best.order.kind in ("baseline", "zero_shot")]
        slow = [best for best in beaten if self.budget.test_seconds(best) > max(allowed, _MIN_BASELINE_SECONDS)]
        return max(slow, key=self.budget.test_seconds, default=None)

    def _finalist(self, family: FamilyTrials) -> Trial | None:
        """The few networks of a focused race were chosen for their time, so each is ranked however far it got."""
        if family.name in self._too_slow_to_test:
            return None
        return family.best if self.focus else super()._finalist(family)

    def _plan(self, free: list[FamilyTrials]) -> TrialSpec | None:
        for family in self._unopened("naive", among=free):
            return self._spec(family)
        left = self.budget.left(self.leaders())
        if self.trains_one and (waiting := self._unopened("neural", "pretrained")):
            return None if self.running else self._open_alone(waiting[0], left)
        # Global models first: they are the likelier winners, and the per-series ones can fill the slots beside them.
        baselines = self._unopened("baseline", among=free) + self._unopened("zero_shot", among=free)
        for family in sorted(baselines, key=lambda family: family.candidate.per_series):
            return self._open_baseline(family, left)
        if probing := [family for family in self.families.values() if self._has_time_to_probe(family, left)]:
            return self._open_probe(min(probing, key=_trains_in_probe), free, left)
        if spec := self._open_from_scratch(free, left):
            return spec
        if (waiting := self._unopened("pretrained", among=free)) and self._room(left) >= MIN_PRETRAINED_SECONDS:
            if (pools := self._can_pool_cores(waiting[0])) and self.running:
                return None
            turns = len(waiting) if pools else math.ceil(len(waiting) / self.slots)
            return self._timed(waiting[0], self._room(left) / turns, left, all_cores=pools)
        repeats = self._repeats()
        spare = left - sum(map(self._cost_of, repeats))
        affordable = [spec for spec in self._startable(repeats, free) if self._cost_of(spec) <= 1.2 * left]
        return self._exploit(free, spare) or self._explore(free, spare) or next(iter(affordable), None)

    def _unopened(self, *kinds: str, among: Iterable[FamilyTrials] | None = None) -> list[FamilyTrials]:
        families = self.families.values() if among is None else among
        return [family for family in families if family.kind in kinds and family.is_unopened]

    def _room(self, left: float) -> float:
        return self.budget.longest_trial(left) / self.search.seeds

    def _limits(self, seconds: float, left: float, all_cores: bool) -> dict[str, Any]:
        # A short trial's test is allowed for once its cost is known. One that takes most of the time sees to it.
        passes = 1 + self.budget.test_to_validation * (seconds > left / 2)
        latest = self.budget.clock() + left
        return {"seconds": seconds, "latest": latest, "all_cores": all_cores, "scoring_passes": passes}

    def _timed(self, family: FamilyTrials, seconds: float, left: float, *, all_cores: bool = False) -> TrialSpec | None:
        return self._spec(family, **self._limits(seconds, left, all_cores))

    def _rerun(self, trial: Trial, seconds: float, left: float, *, wants_all_cores: bool = False) -> TrialSpec:
        family = self.families[trial.order.family]
        limits = self._limits(seconds, left, wants_all_cores and self._can_pool_cores(family) and not self.running)
        return trial.order.model_copy(update={"number": family.next_number, "rerun": True, **limits})

    def _open_alone(self, family: FamilyTrials, left: float) -> TrialSpec | None:
        """The network of `train` gets all the time, and a little even if there is none."""
        seconds, passes = max(self._room(left), _MIN_BASELINE_SECONDS), 1 + self.budget.test_to_validation
        return self._spec(family, seconds=seconds, all_cores=self._can_pool_cores(family), scoring_passes=passes)

    def _open_baseline(self, family: FamilyTrials, left: float) -> TrialSpec | None:
        """Baselines run on any budget, so each has a least time. The more there are, the less that is."""
        baselines = sum(other.kind == "baseline" for other in self.families.values())
        share = _BASELINE_SHARE if self._unopened("neural", "pretrained") else 0.5
        if family.kind == "zero_shot":
            share = max(share, 1.5 * ZERO_SHOT_SHARE)  # it was sized by an estimate, which may be off
        elif not family.candidate.per_series:
            share = max(share, _GLOBAL_BASELINE_SHARE)
        least = _MIN_BASELINE_SECONDS * min(2 / max(baselines, 1), 1)
        passes = 1 + self.budget.test_passes(spreads=family.candidate.per_series)
        return self._spec(family, seconds=max(min(self._total * share, left), least), scoring_passes=passes)

    def _has_time_to_probe(self, family: FamilyTrials, left: float) -> bool:
        """The first frozen probe runs on any budget. To load one more model, only to skip it, would overrun that."""
        if not family.has_probe:
            return False
        if _trains_in_probe(family):
            return left / self.search.seeds >= MIN_PRETRAINED_SECONDS
        return left / self.search.seeds >= _MIN_PROBE_SECONDS or not any(trial.order.probe for trial in self.trials)

    def _open_probe(self, family: FamilyTrials, free: list[FamilyTrials], left: float) -> TrialSpec | None:
        """A probe ends when it is done, so its time is only a limit. On a small file it is the likeliest winner."""
        if family not in free or ((pools := self._can_pool_cores(family)) and self.running):
            return None
        if self.budget.refits_before_test:
            seconds = left * (_SHARED_PROBE_SHARE if self._unopened("pretrained") else _PROBE_SHARE) / self.search.seeds
        else:
            seconds = min(self._total * LARGE_PROBE_SHARE, left)
            self._end_of_defaults(left)  # so its time comes out of theirs, and not out of the fine-tuning's
        passes = 1 + self.budget.test_to_validation * (family.best is None)  # or its test is allowed for already
        return self._spec(family, seconds=max(seconds, _MIN_SLICE), all_cores=pools, scoring_passes=passes)

    def _open_from_scratch(self, free: list[FamilyTrials], left: float) -> TrialSpec | None:
        """The next family's default, in an even share of what remains of the time for defaults."""
        waiting = [] if self._has_enough_networks() else self._unopened("neural", among=free)
        waiting += [family for family in free if self._is_owed_a_longer_slice(family, left)]
        if not waiting or self._pretrained_has_all_the_time(left):
            return None
        window = min(self._end_of_defaults(left) - self.budget.clock(), left)
        useful = self._useful_slice()
        limit = min(self._room(left), 1.3 * window) if self._holds_time_back() else self._room(left)
        if limit < useful:
            return None
        turns = math.ceil((len(waiting) + len(self.running)) / self.slots)
        family = min(waiting, key=lambda family: (*_FIRST_TO_TRY, family.name).index(family.name))
        alone = self._can_pool_cores(family) and sum(f.kind == "neural" for f in self.families.values()) == 1
        # Many slots are better filled with trials, unless one core would leave each of them untrained.
        alone = alone and (self.slots <= FEW_SLOTS or self.limit == 1 or self.focus is not None)
        if alone and self.running and (self.focus or all(spec.kind == "naive" for spec in self.running.values())):
            return None
        seconds = min(max(window / turns, useful), limit)
        if family.finished:
            return self._rerun(family.finished[0], max(seconds, self._least_slice(family.finished[0])), left)
        return self._timed(family, seconds, left, all_cores=alone and not self.running)

    def _pretrained_has_all_the_time(self, left: float) -> bool:
        """Whether the network in reserve must stay out: a pretrained model has a score, or may still get one."""
        can_open = self._room(left) >= MIN_PRETRAINED_SECONDS
        pretrained = (family for family in self.families.values() if family.kind == "pretrained")
        return self._keeps_reserve and any(f.best or f.running or (f.is_unopened and can_open) for f in pretrained)

    def _end_of_defaults(self, left: float) -> float:
        """When the from-scratch defaults should be over. The first call settles it."""
        if self._defaults_end is None:
            self._defaults_end = self.budget.clock() + left * self._defaults_share
        return self._defaults_end

    def _has_enough_networks(self) -> bool:
        """Whether the time of further networks is better spent on those that the clock has already cut short.

        An ensemble gains from unlike members that are well trained, and little from one more network.
        """
        opened = [family for family in self.families.values() if family.kind == "neural" and family.started]
        firsts = [family.finished[0].was_cut_short for family in opened if family.finished]
        is_short = len(opened) >= _UNLIKE_NETWORKS and 2 * sum(firsts) > len(firsts)
        return is_short and self.budget.has_ensemble and self.limit > 1

    def _is_owed_a_longer_slice(self, family: FamilyTrials, left: float) -> bool:
        """The first slices are cut before any cost is known, so a default that did not fit its own gets another."""
        once = family.kind == "neural" and len(family.finished) == family.next_number == 1 < self.limit
        return once and family.finished[0].lacked_time and self._least_slice(family.finished[0]) <= self._room(left)

    def _least_slice(self, trial: Trial) -> float:
        """For settings that lacked time: enough to set up, to train for twice the time of scoring, and to score."""
        return trial.fit_seconds + (3 + self.budget.test_to_validation) * trial.scoring_seconds

    def _holds_time_back(self) -> bool:
        """Whether something better than one more default waits: a pretrained model, or a leader that was cut short."""
        return bool(self._unopened("pretrained")) or any(best.was_cut_short for best in self.leaders()[:_CONTENDERS])

    def _useful_slice(self) -> float:
        firsts = [
            family.finished[0] for family in self.families.values() if family.kind == "neural" and family.finished
        ]
        costs = [self._least_slice(trial) for trial in firsts if trial.lacked_time]
        costs += [t.history.epoch_seconds * _useful_epochs(t) + 3 * t.scoring_seconds for t in firsts if t.history]
        return max(statistics.median(costs), _MIN_SLICE) if costs else _MIN_SLICE

    def _exploit(self, free: list[FamilyTrials], left: float) -> TrialSpec | None:
        """One more trial for whichever leader has had the least time for its rank."""
        room = self._room(left)
        ranked = [t for t in self.leaders() if self.families[t.order.family].candidate.space or t.order.is_neural]
        ranked = [best for best in ranked if not best.order.probe]
        if self.search.trials is None and self.search.searcher_name != "grid":
            ranked = [best for best in ranked[: max(_CONTENDERS, self.slots)] if not self._has_stalled(best)]
        for _, best in sorted(enumerate(ranked), key=lambda pair: self._spent(pair[1]) * 2 ** pair[0]):
            family = self.families[best.order.family]
            if family not in free or not self._is_open(family) or room < max(0.8 * best.seconds, _MIN_SLICE):
                continue
            if spec := self._rerun_longer(best, room, left):
                return spec
            # A variation that gets less time than the best had would only lose to it.
            wanted = best.seconds if best.was_cut_short else max(3 * best.seconds, 2 * _MIN_SLICE)
            if (last := family.finished[-1]).lacked_time and (wanted := max(wanted, self._least_slice(last))) > room:
                continue
            if (pools := best.order.all_cores and best.was_cut_short) and self.running:
                continue
            if spec := self._timed(family, min(wanted, room), left, all_cores=pools):
                return spec
        return None

    def _explore(self, free: list[FamilyTrials], left: float) -> TrialSpec | None:
        """Other settings for a family with no score: its trials diverged, or are running while slots stand idle."""
        fills_slots = self.slots > FEW_SLOTS or self.search.scheduler_name == "pbt"
        for family in sorted(filter(self._is_open, free), key=lambda family: family.next_number):
            if family.best or family.has_probe or not family.started or len(family.finished) >= _CONTENDERS:
                continue
            if self._room(left) < _MIN_SLICE or (family.running and not fills_slots):
                continue
            seconds = max((spec.seconds or 0.0 for spec in family.running.values()), default=0.0)
            if spec := self._timed(family, seconds or self._room(left) / _CONTENDERS, left):
                return spec
        return None

    def _rerun_longer(self, best: Trial, room: float, left: float) -> TrialSpec | None:
        """The best settings again, if the clock cut them short and there is now much more time."""
        if not best.was_cut_short:
            return None
        needed = 1.3 * best.seconds * best.order.settings["epochs"] / best.epochs
        if (seconds := min(needed, room)) < 1.6 * self.families[best.order.family].longest_slice(best.order):
            return None
        return self._rerun(best, seconds, left, wants_all_cores=needed > room)

    def _spent(self, best: Trial) -> float:
        """The seconds that a family will have had after one more trial."""
        family = self.families[best.order.family]
        return family.search_seconds + best.seconds * (len(family.running) + 1)

    def _has_stalled(self, best: Trial) -> bool:
        patience = max(_MIN_PATIENCE, 2 * self.slots, self.budget.seconds / _BUDGET_SECONDS_PER_PATIENCE)
        return self.families[best.order.family].finished[-1].order.number - best.order.number >= patience

    def _cost_of(self, repeat: TrialSpec) -> float:
        original = self.families[repeat.family].best
        assert original
        return original.seconds if repeat.all_cores else original.seconds / min(self.slots, self.search.seeds - 1)

    def _reason_for_skipping(self, family: FamilyTrials) -> str:
        if seconds := self._too_slow_to_test.get(family.name):
            return f"it lost on validation, and its test would take about {seconds:,.0f} s, for which there is no room"
        if family.finished:
            return super()._reason_for_skipping(family)
        if family.kind == "neural" and self._pretrained_has_all_the_time(0):
            return NO_TIME_FROM_SCRATCH
        if family.kind == "neural" and self._has_enough_networks():
            return "the budget cut the first networks short, so its time went to the leaders"
        needs = MIN_PRETRAINED_SECONDS if family.kind == "pretrained" else self._useful_slice()
        return f"the budget had no room for it; a useful trial takes at least {needs:.0f} s"


def _trains_in_probe(family: FamilyTrials) -> bool:
    """Whether its next probe trains the encoder. Those that do not go first, so that one result is safe."""
    return family.candidate.probes[family.next_number].get("frozen") is not True


def _useful_epochs(trial: Trial) -> float:
    """A writer, whose batches are counted in tokens, shows its worth long before it has read a large corpus."""
    assert trial.history
    epochs, last = min(_MIN_EPOCHS, float(trial.order.settings["epochs"])), trial.history.curve[-1]
    return min(epochs, _MIN_WRITER_STEPS * last.epoch / last.step) if "batch_tokens" in trial.order.settings else epochs
