"""The plan of a search under a time budget.

Baselines and zero-shot models run first. Each from-scratch family then gets a slice for its default, pretrained ones
follow with all the cores, and what is left goes to the leaders, each getting about half as much as the one ahead of it.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from seqarena.components.training.context import History
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.budget import Budget
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.pretrained import MIN_PRETRAINED_SECONDS, ZERO_SHOT_SHARE, pretrained_share
from seqarena.pipelines.search.race import Race
from seqarena.pipelines.search.records import Trial, TrialSpec

_MIN_SLICE = 4.0
_MIN_EPOCHS = 2  # a default that cannot get this far says nothing about its family
_MIN_WRITER_STEPS = 100
_BASELINE_SHARE, _MIN_BASELINE_SECONDS = 0.2, 20.0
_GLOBAL_BASELINE_SHARE = 0.3
_OVERRUN_SHARE = 0.04  # of the budget, which an ensemble may take beyond it rather than drop a member
_DEFAULTS_SHARE = 0.55
_CONTENDERS = 4
_MIN_PATIENCE, _BUDGET_SECONDS_PER_PATIENCE = 12, 15
# If time runs out before all have run, those that did should at least be unlike each other.
_FIRST_TO_TRY = ("lstm", "cnn", "transformer", "dense", "gru", "lightconv", "block_cnn", "dynamicconv", "block_rnn")


class TimedRace(Race):
    """`can_pool_cores` says that all slots are cores of one machine, which a single trial may then use together."""

    def __init__(
        self,
        candidates: Sequence[CandidateFamily],
        finished: Sequence[Trial],
        search: Search,
        slots: int,
        budget: Budget,
        rows: int,
        can_pool_cores: bool,
    ) -> None:
        super().__init__(candidates, finished, search, slots)
        self.budget, self.can_pool_cores = budget, can_pool_cores
        self._total = budget.left(self.leaders())
        if self._unopened("pretrained"):
            share = 1 - pretrained_share(rows)
        else:
            share = 1.0 if self.limit == 1 else _DEFAULTS_SHARE
        self._defaults_share = share / search.seeds
        self._defaults_end: float | None = None

    def can_refit(self, members: Sequence[Trial]) -> bool:
        return len(members) == 1 or self.budget.refit_seconds(members) <= self._refit_allowance

    @cached_property
    def _refit_allowance(self) -> float:
        """Read once the race is over. The best family alone may be refitted whatever the time."""
        left = self.budget.left_to_refit(self.finalists()) + _OVERRUN_SHARE * self.budget.seconds
        return max(left, self.budget.refit_seconds(self.leaders()[:1]))

    def _plan(self) -> TrialSpec | None:
        for candidate in self._unopened("naive"):
            return self._order(candidate, [])
        left = self.budget.left(self.leaders())
        # Global models first: they are the likelier winners, and the per-series ones can fill the slots beside them.
        for candidate in sorted(self._unopened("baseline") + self._unopened("zero_shot"), key=lambda e: e.per_series):
            return self._open_baseline(candidate, left)
        if order := self._open_from_scratch(left):
            return order
        if (waiting := self._unopened("pretrained")) and self._room(left) >= MIN_PRETRAINED_SECONDS:
            if self.can_pool_cores and self.running:
                return None
            turns = len(waiting) if self.can_pool_cores else math.ceil(len(waiting) / self.slots)
            return self._timed(waiting[0], self._room(left) / turns, left, all_cores=self.can_pool_cores)
        repeats = self._repeats()
        spare = left - sum(self._cost_of(order) for order in repeats)
        if order := self._exploit(spare):
            return order
        if any(not order.repeat for order in self.running.values()):
            return None
        for order in repeats:
            if self._cost_of(order) <= 1.2 * left and not (order.all_cores and self.running):
                return order.model_copy(update={"latest": None})
        return None

    def _unopened(self, kind: str) -> list[CandidateFamily]:
        return [e for e in self.candidates if e.kind == kind and self._next_number(e) == 0]

    def _room(self, left: float) -> float:
        return self.budget.longest_trial(left) / self.search.seeds

    def _timed(
        self, candidate: CandidateFamily, seconds: float, left: float, *, all_cores: bool = False
    ) -> TrialSpec | None:
        seen, latest = self.finished(candidate.name), self.budget.clock() + left
        passes = self._passes(seconds, left)
        return self._order(candidate, seen, seconds=seconds, latest=latest, all_cores=all_cores, scoring_passes=passes)

    def _passes(self, seconds: float, left: float) -> float:
        """A short trial's test is allowed for once its cost is known. One that takes most of the time sees to it."""
        return 1 + self.budget.test_to_validation * (seconds > left / 2)

    def _open_baseline(self, candidate: CandidateFamily, left: float) -> TrialSpec | None:
        """Baselines run on any budget, so each has a least time. The more there are, the less that is."""
        baselines = sum(other.kind == "baseline" for other in self.candidates)
        share = _BASELINE_SHARE if self._unopened("neural") or self._unopened("pretrained") else 0.5
        if candidate.kind == "zero_shot":
            share = max(share, 1.5 * ZERO_SHOT_SHARE)  # it was sized by an estimate, which may be off
        elif not candidate.per_series:
            share = max(share, _GLOBAL_BASELINE_SHARE)
        least = _MIN_BASELINE_SECONDS * min(2 / max(baselines, 1), 1)
        passes = 1 + self.budget.test_passes(spreads=candidate.per_series)
        return self._order(candidate, [], seconds=max(min(self._total * share, left), least), scoring_passes=passes)

    def _open_from_scratch(self, left: float) -> TrialSpec | None:
        """The next family's default, in an even share of what remains of the time for defaults."""
        waiting = self._unopened("neural") + [e for e in self.candidates if self._is_owed_a_longer_slice(e, left)]
        if not waiting:
            return None
        if self._defaults_end is None:
            self._defaults_end = self.budget.clock() + left * self._defaults_share
        window = min(self._defaults_end - self.budget.clock(), left)
        useful = self._useful_slice()
        limit = min(self._room(left), 1.3 * window) if self._holds_time_back() else self._room(left)
        if limit < useful:
            return None
        turns = math.ceil((len(waiting) + len(self.running)) / self.slots)
        candidate = min(waiting, key=lambda e: (*_FIRST_TO_TRY, e.name).index(e.name))
        alone = self.can_pool_cores and sum(e.kind == "neural" for e in self.candidates) == 1
        if alone and self.running and all(order.kind == "naive" for order in self.running.values()):
            return None
        seconds = min(max(window / turns, useful), limit)
        if tried := self.finished(candidate.name):
            return self._again(candidate, tried[0].order, max(seconds, self._least_slice(tried[0])), left)
        return self._timed(candidate, seconds, left, all_cores=alone and not self.running)

    def _is_owed_a_longer_slice(self, candidate: CandidateFamily, left: float) -> bool:
        """The first slices are cut before any cost is known, so a default that did not fit its own gets another."""
        tried = self.finished(candidate.name)
        once = candidate.kind == "neural" and len(tried) == self._next_number(candidate) == 1 < self.limit
        return once and tried[0].lacked_time and self._least_slice(tried[0]) <= self._room(left)

    def _least_slice(self, trial: Trial) -> float:
        """For settings that lacked time: enough to set up, to train for twice the time of scoring, and to score."""
        return trial.fit_seconds + (3 + self.budget.test_to_validation) * trial.scoring_seconds

    def _holds_time_back(self) -> bool:
        """Whether something better than one more default waits: a pretrained model, or a leader that was cut short."""
        return bool(self._unopened("pretrained")) or any(map(_was_cut_short, self.leaders()[:_CONTENDERS]))

    def _useful_slice(self) -> float:
        defaults = [t for t in self.trials if t.order.kind == "neural" and t.order.number == 0]
        costs = [self._least_slice(t) for t in defaults if t.lacked_time]
        costs += [
            t.history.epoch_seconds * _useful_epochs(t.history, t.order.settings) + 3 * t.scoring_seconds
            for t in defaults
            if t.history
        ]
        return max(statistics.median(costs), _MIN_SLICE) if costs else _MIN_SLICE

    def _exploit(self, left: float) -> TrialSpec | None:
        """One more trial for whichever leader has had the least time for its rank."""
        room, by_name = self._room(left), {candidate.name: candidate for candidate in self.candidates}
        ranked = [best for best in self.leaders() if by_name[best.order.family].space or best.order.is_neural]
        if self.search.trials is None:
            ranked = [best for best in ranked[: max(_CONTENDERS, self.slots)] if not self._has_stalled(best)]
        for _, best in sorted(enumerate(ranked), key=lambda pair: self._spent(pair[1]) * 2 ** pair[0]):
            candidate = by_name[best.order.family]
            if not self._is_open(candidate) or room < max(0.8 * best.seconds, _MIN_SLICE):
                continue
            if order := self._rerun_longer(candidate, best, room, left):
                return order
            # A variation that gets less time than the best had would only lose to it.
            wanted = best.seconds if _was_cut_short(best) else max(3 * best.seconds, 2 * _MIN_SLICE)
            if (last := self.finished(candidate.name)[-1]).lacked_time:
                wanted = max(wanted, self._least_slice(last))
                if wanted > room:
                    continue
            if best.order.all_cores and _was_cut_short(best) and self.running:
                continue
            pooled = best.order.all_cores and _was_cut_short(best)
            if order := self._timed(candidate, min(wanted, room), left, all_cores=pooled):
                return order
        # A family whose every trial diverged has no rank, and still deserves a try with other settings.
        for candidate in filter(self._is_open, self.candidates):
            tried = len(self._orders(candidate.name))
            hopeful = 0 < tried == len(self.finished(candidate.name)) < _CONTENDERS and not self.best(candidate.name)
            if hopeful and room >= _MIN_SLICE and (order := self._timed(candidate, room / _CONTENDERS, left)):
                return order
        return None

    def _rerun_longer(self, candidate: CandidateFamily, best: Trial, room: float, left: float) -> TrialSpec | None:
        """The best settings again, if the clock cut them short and there is now much more time."""
        same = [order.seconds or 0.0 for order in self._orders(candidate.name) if order.settings == best.order.settings]
        if not (best.history and _was_cut_short(best)):
            return None
        needed = 1.3 * best.seconds * best.order.settings["epochs"] / best.history.curve[-1].epoch
        if (seconds := min(needed, room)) < 1.6 * max(same):
            return None
        return self._again(candidate, best.order, seconds, left, wants_all_cores=needed > room)

    def _again(
        self,
        candidate: CandidateFamily,
        order: TrialSpec,
        seconds: float,
        left: float,
        *,
        wants_all_cores: bool = False,
    ) -> TrialSpec:
        return order.model_copy(
            update={
                "number": self._next_number(candidate),
                "seconds": seconds,
                "latest": self.budget.clock() + left,
                "all_cores": self.can_pool_cores and wants_all_cores and not self.running,
                "scoring_passes": self._passes(seconds, left),
                "bar": (),
            }
        )

    def _spent(self, best: Trial) -> float:
        """The seconds that a family will have had after one more trial."""
        running = sum(order.family == best.order.family for order in self.running.values())
        return sum(trial.seconds for trial in self.finished(best.order.family)[1:]) + best.seconds * (running + 1)

    def _has_stalled(self, best: Trial) -> bool:
        patience = max(_MIN_PATIENCE, 2 * self.slots, self.budget.seconds / _BUDGET_SECONDS_PER_PATIENCE)
        return self.finished(best.order.family)[-1].order.number - best.order.number >= patience

    def _cost_of(self, repeat: TrialSpec) -> float:
        original = next(trial for trial in self.finished(repeat.family) if trial.order.number == repeat.number)
        return original.seconds if repeat.all_cores else original.seconds / min(self.slots, self.search.seeds - 1)

    def _excuse(self, candidate: CandidateFamily) -> str:
        if self.finished(candidate.name):
            return super()._excuse(candidate)
        needs = MIN_PRETRAINED_SECONDS if candidate.kind == "pretrained" else self._useful_slice()
        return f"the budget had no room for it; a useful trial takes at least {needs:.0f} s"


class SoloRace(TimedRace):
    """The plan of `train`: its one family gets all the time, and a little even if there is none."""

    def _plan(self) -> TrialSpec | None:
        waiting = self._unopened("neural") + self._unopened("pretrained")
        if not waiting or self._unopened("naive"):
            return super()._plan()
        if self.running:
            return None
        seconds = max(self._room(self.budget.left(self.leaders())), _MIN_BASELINE_SECONDS)
        passes = 1 + self.budget.test_to_validation
        return self._order(waiting[0], [], seconds=seconds, all_cores=self.can_pool_cores, scoring_passes=passes)


def _useful_epochs(history: History, settings: Mapping[str, Any]) -> float:
    """A writer, whose batches are counted in tokens, shows its worth long before it has read a large corpus."""
    epochs, last = min(_MIN_EPOCHS, float(settings["epochs"])), history.curve[-1]
    return min(epochs, _MIN_WRITER_STEPS * last.epoch / last.step) if "batch_tokens" in settings else epochs


def _was_cut_short(trial: Trial) -> bool:
    return trial.history is not None and trial.history.ended == "deadline"
