"""Decides which family gets the next trial. Tune does the rest."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass
from typing import Any

from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.placement.capacity import Capacity
from seqarena.pipelines.search.family_trials import FamilyTrials
from seqarena.pipelines.search.records import Skipped, Trial, TrialSpec

FEW_SLOTS = 4
"""Up to this many trials at once, a search without a budget waits for a straggler rather than depend on timing."""

_REPEATED_FAMILIES = 2  # the neural families that `seeds` reruns


@dataclass
class Allocator:
    """Gives every family `search.trials` trials."""

    families: Mapping[str, FamilyTrials]
    """Simplest first."""
    finished: InitVar[Sequence[Trial]]
    """The trials of an earlier search that this one goes on from."""
    search: Search
    capacity: Capacity
    trains_one: bool
    """Whether this is `train`, whose one network waits for the baselines and has every core."""

    def __post_init__(self, finished: Sequence[Trial]) -> None:
        self.limit = self.search.trials or math.inf
        self.trials: list[Trial] = []
        self.running: dict[tuple[str, int, int], TrialSpec] = {}
        for trial in finished:
            if self.wants(trial.order):
                self.start(trial.order)
                self.finish(trial)

    @property
    def slots(self) -> int:
        """How many networks can train at once."""
        families = self.families.values()
        shapes = {f.resources for f in families if f.candidate.is_neural} or {f.resources for f in families}
        return min(map(self.capacity.slots, shapes))

    def propose(self) -> TrialSpec | None:
        """What should start now. None means that nothing should; with nothing running, the search is over."""
        if any(spec.all_cores for spec in self.running.values()):
            return None
        busy = [self.families[spec.family].resources for spec in self.running.values()]
        shapes = {family.resources for family in self.families.values()}
        free = {shape for shape in shapes if self.capacity.has_room(shape, busy)}
        return self._plan([family for family in self.families.values() if family.resources in free]) if free else None

    def wants(self, spec: TrialSpec) -> bool:
        """Whether a trial of an earlier search is within this one's limits, and is not here already."""
        is_new = (spec.number, spec.repeat) not in self.families[spec.family].started
        return is_new and spec.number < self.limit and spec.repeat < self.search.seeds

    def renewed(self, spec: TrialSpec) -> TrialSpec:
        """A trial that an earlier search left unfinished, as this one runs it."""
        return spec

    def latest_start(self, spec: TrialSpec) -> float:
        """When to give up on a trial that has just been proposed, should the cluster have no room for it."""
        return math.inf

    def start(self, spec: TrialSpec) -> None:
        self.running[spec.key] = spec
        self.families[spec.family].start(spec)

    def finish(self, trial: Trial) -> None:
        del self.running[trial.order.key]
        self.families[trial.order.family].finish(trial)
        self.trials.append(trial)

    def leaders(self) -> list[Trial]:
        """Each family's best trial so far, best first."""
        bests = [family.best for family in self.families.values() if family.best]
        return sorted(bests, key=lambda trial: trial.rank(self.search.max_latency_ms)[:2])

    def finalists(self) -> list[Trial]:
        """The trial that stands for each family, simplest family first."""
        return [trial for family in self.families.values() if (trial := self._finalist(family))]

    def skipped(self) -> list[Skipped]:
        """The families that have no finalist, each with the reason."""
        absent = [family for family in self.families.values() if not self._finalist(family)]
        return [Skipped(family=family.name, reason=self._reason_for_skipping(family)) for family in absent]

    def untried_probes(self) -> list[str]:
        """A sentence for each probe that has no score, of a family that is ranked by its other trials."""
        sentences = []
        for family in filter(self._finalist, self.families.values()):
            ended = {trial.order.number: trial for trial in family.finished}
            for number, probe in enumerate(family.candidate.probes):
                if (trial := ended.get(number)) is None or trial.status == "skipped":
                    way = "contrastive" if probe.get("contrastive") else "frozen"
                    reason = str(trial.reason).rstrip(".") if trial else "the budget had no room for it"
                    sentences.append(f"{family.name} was not tried with '{way}: true': {reason}.")
        return sentences

    def can_refit(self, members: Sequence[Trial]) -> bool:
        """Whether there would be time to fit all of these again, if an ensemble of them won."""
        return True

    def _finalist(self, family: FamilyTrials) -> Trial | None:
        """A fit that was cut far short would misrepresent its family, unless it beats all full fits even so."""
        limit, best = self.search.max_latency_ms, family.best
        if best is None or family.has_full_fit or self.trains_one:
            return best
        in_full = [other.best for other in self.families.values() if other.best and other.has_full_fit]
        return best if all(best.rank(limit)[:2] < other.rank(limit)[:2] for other in in_full) else None

    def _reason_for_skipping(self, family: FamilyTrials) -> str:
        if best := family.best:
            planned = best.order.settings["epochs"]
            return f"the budget allowed only {best.epochs:.2g} of its {planned:g} epochs, too few to rank it"
        if not (last := next((trial for trial in reversed(family.finished) if trial.reason), None)):
            return "the scheduler stopped all its trials"
        return f"{last.reason}" if last.status == "skipped" else f"{last.status}: {last.reason}"

    def _plan(self, free: list[FamilyTrials]) -> TrialSpec | None:
        """The next trial, of one of the families for which the cluster has room."""
        for family in sorted(filter(self._is_open, free), key=lambda family: family.next_number):
            all_cores = self.trains_one and self._can_pool_cores(family)
            if all_cores and self.running:
                continue
            shown = self._shown(family)
            waits = self._is_repeatable(family) and any(number < shown for number, _ in family.running)
            if not waits and (spec := self._spec(family, shown, all_cores=all_cores)):
                return spec
        return next(iter(self._startable(self._repeats(), free)), None)

    def _is_repeatable(self, family: FamilyTrials) -> bool:
        """Whether Optuna is shown a set of trials that does not depend on timing. No other searcher looks at any."""
        return self.search.searcher_name == "optuna" and self.capacity.slots(family.resources) <= FEW_SLOTS

    def _shown(self, family: FamilyTrials) -> int:
        """How many trials the searcher may see. The latest are left out, so that it seldom has to wait for one."""
        lag = 2 * (self.capacity.slots(family.resources) - 1) if self._is_repeatable(family) else 0
        return max(family.next_number - lag, 0)

    def _is_open(self, family: FamilyTrials) -> bool:
        return family.next_number < self.limit and family.is_open

    def _can_pool_cores(self, family: FamilyTrials) -> bool:
        """Whether its trial may take all the slots, which are then the cores of one machine."""
        alone = family.candidate.is_neural and self.search.scheduler_name != "pbt"
        return alone and self.capacity.pooled(family.resources) != family.resources

    def _spec(self, family: FamilyTrials, shown: int | None = None, **limits: Any) -> TrialSpec | None:
        if (settings := family.next_settings(family.next_number if shown is None else shown)) is None:
            return None
        return TrialSpec(
            family=family.name,
            kind=family.kind,
            per_series=family.candidate.per_series,
            number=family.next_number,
            probe=family.has_probe,
            settings=settings,
            seed=self.search.seed,
            **limits,
        )

    def _repeats(self) -> list[TrialSpec]:
        """The reruns of the leaders with other seeds that are still to start."""
        leaders = [trial.order for trial in self.leaders() if trial.order.is_neural][:_REPEATED_FAMILIES]
        return [
            spec.model_copy(update={"repeat": repeat, "seed": spec.seed + repeat, "latest": None})
            for spec in leaders
            for repeat in range(1, self.search.seeds)
            if (spec.number, repeat) not in self.families[spec.family].started
        ]

    def _startable(self, repeats: list[TrialSpec], free: list[FamilyTrials]) -> list[TrialSpec]:
        """Repeats wait until no trial can change who leads."""
        if any(not spec.repeat for spec in self.running.values()):
            return []
        return [
            spec for spec in repeats if self.families[spec.family] in free and not (spec.all_cores and self.running)
        ]
