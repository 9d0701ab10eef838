"""The state of a search, and the plan of one that is bounded by a count of trials alone."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.records import Skipped, Trial, TrialSpec, best_of
from seqarena.pipelines.search.suggestions import next_settings, pruning_bar

_FINALISTS = 2  # the neural families that `seeds` reruns


class Race:
    """Gives every family `search.trials` trials. The same seed and the same `slots` give the same trials."""

    def __init__(
        self, candidates: Sequence[CandidateFamily], finished: Sequence[Trial], search: Search, slots: int
    ) -> None:
        self.candidates, self.search, self.slots = list(candidates), search, slots
        self.limit = search.trials or math.inf
        self.trials = [t for t in finished if t.order.number < self.limit and t.order.repeat < search.seeds]
        self.running: dict[tuple[str, int, int], TrialSpec] = {}
        self._exhausted: set[str] = set()

    def propose(self) -> TrialSpec | None:
        """What should start now. None means that nothing should; with nothing running, the race is over."""
        if len(self.running) >= self.slots or any(order.all_cores for order in self.running.values()):
            return None
        return self._plan()

    def start(self, order: TrialSpec) -> None:
        self.running[order.key] = order

    def finish(self, trial: Trial) -> None:
        del self.running[trial.order.key]
        self.trials.append(trial)

    def best(self, family: str) -> Trial | None:
        return best_of(self.finished(family), self.search.max_latency_ms)

    def finalists(self) -> list[Trial]:
        """Each family's best trial, simplest family first."""
        return [best for candidate in self.candidates if (best := self.best(candidate.name))]

    def leaders(self) -> list[Trial]:
        """The same, best first."""
        return sorted(self.finalists(), key=lambda trial: trial.rank(self.search.max_latency_ms)[:2])

    def finished(self, family: str) -> list[Trial]:
        own = [trial for trial in self.trials if trial.order.family == family and not trial.order.repeat]
        return sorted(own, key=lambda trial: trial.order.number)

    def skipped(self) -> list[Skipped]:
        """The families that have no score, each with the reason."""
        return [Skipped(family=e.name, reason=self._excuse(e)) for e in self.candidates if not self.best(e.name)]

    def can_refit(self, members: Sequence[Trial]) -> bool:
        """Whether there would be time to fit all of these again, if an ensemble of them won."""
        return True

    def _excuse(self, candidate: CandidateFamily) -> str:
        last = self.finished(candidate.name)[-1]
        return f"{last.reason}" if last.status == "skipped" else f"{last.status}: {last.reason}"

    def _plan(self) -> TrialSpec | None:
        # A family's trials go in waves, and each sees only the waves before its own, whichever trial ends first.
        wave = math.ceil(self.slots / max(sum(bool(candidate.space) for candidate in self.candidates), 1))
        for candidate in sorted(filter(self._is_open, self.candidates), key=self._next_number):
            number = self._next_number(candidate)
            seen = [trial for trial in self.finished(candidate.name) if trial.order.number < number - number % wave]
            if len(seen) == number - number % wave and (order := self._order(candidate, seen)):
                return order
        return None if any(not order.repeat for order in self.running.values()) else next(iter(self._repeats()), None)

    def _orders(self, family: str) -> list[TrialSpec]:
        orders = [*(trial.order for trial in self.trials), *self.running.values()]
        return [order for order in orders if order.family == family]

    def _next_number(self, candidate: CandidateFamily) -> int:
        used = {order.number for order in self._orders(candidate.name)}
        return next(number for number in count() if number not in used)

    def _is_open(self, candidate: CandidateFamily) -> bool:
        """Whether the family may have another trial. One that diverged may; one that never got that far may not."""
        finished = self.finished(candidate.name)
        broken = bool(finished) and all(trial.status in ("skipped", "failed") for trial in finished)
        return self._next_number(candidate) < self.limit and candidate.name not in self._exhausted and not broken

    def _order(self, candidate: CandidateFamily, seen: Sequence[Trial], **conditions: Any) -> TrialSpec | None:
        """The family's default, or Optuna's suggestion after the trials `seen`."""
        number, seed = self._next_number(candidate), self.search.seed
        settings: dict[str, Any] | None = candidate.first
        if number:
            taken = [order.settings for order in self._orders(candidate.name) if order.number < number]
            settings = next_settings(
                candidate, seen, taken, f"{seed} {candidate.name} {number}", self.search.max_latency_ms
            )
        if settings is None:
            self._exhausted.add(candidate.name)
            return None
        return TrialSpec(
            family=candidate.name,
            kind=candidate.kind,
            per_series=candidate.per_series,
            number=number,
            settings=settings,
            seed=seed,
            bar=pruning_bar(seen),
            **conditions,
        )

    def _repeats(self) -> list[TrialSpec]:
        """The reruns of the finalists with other seeds that are still to start."""
        finalists = [trial.order for trial in self.leaders() if trial.order.is_neural][:_FINALISTS]
        wanted = [
            order.model_copy(update={"repeat": repeat, "seed": order.seed + repeat, "bar": ()})
            for order in finalists
            for repeat in range(1, self.search.seeds)
        ]
        return [order for order in wanted if all(order.key != other.key for other in self._orders(order.family))]


class PooledRace(Race):
    """The plan of `train` on one machine without a budget: its network waits for the baselines, and has every core."""

    def _plan(self) -> TrialSpec | None:
        order = super()._plan()
        if order is None or not order.is_neural:
            return order
        return None if self.running else order.model_copy(update={"all_cores": True})
