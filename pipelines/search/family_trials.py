"""One family's trials in a search. Adding or proposing one takes the same time however many there are."""

import bisect
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

from seqarena.components.base.settings import Value
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.records import Trial, TrialSpec

Searcher: TypeAlias = Callable[[int, Sequence[Trial]], Iterable[dict[str, Value]]]
"""Given a trial's number and earlier trials, best first, yields points of the space, the most promising first."""

_BEST_SHOWN, _LATEST_SHOWN = 16, 48  # to the searcher, whose time grows with the trials that it is shown


class FamilyTrials:
    """The trials of a family that have started, and the settings for its next one."""

    def __init__(
        self, candidate: CandidateFamily, resources: TrialResources, searcher: Searcher, search: Search
    ) -> None:
        self.candidate, self.name, self.kind, self.resources = candidate, candidate.name, candidate.kind, resources
        self._searcher, self._max_latency_ms = searcher, search.max_latency_ms
        self.finished: list[Trial] = []
        """By number, without the repeats with other seeds."""
        self.running: dict[tuple[int, int], TrialSpec] = {}
        """By number and repeat."""
        self.started: set[tuple[int, int]] = set()
        self.next_number = 0
        self.best: Trial | None = None
        self.has_full_fit = False
        """Whether it has a scored trial that the clock did not cut far short."""
        self.search_seconds = 0.0
        """The time spent beyond the default trial."""
        self._ranked: list[Trial] = []
        self._longest_slices: dict[tuple[Any, ...], float] = {}
        self._is_exhausted = self._can_train = False

    @property
    def is_open(self) -> bool:
        """Whether it may have another trial. Not if its space is used up, or if no trial ever got to train."""
        if self.candidate.only_probes:
            return self.has_probe
        tried = len(self.finished) > len(self.candidate.probes)
        return not self._is_exhausted and (self._can_train or not tried)

    @property
    def has_probe(self) -> bool:
        """Whether its next trial is a probe."""
        return self.next_number < len(self.candidate.probes)

    @property
    def is_unopened(self) -> bool:
        """Whether its default trial is still to start."""
        return self.next_number <= len(self.candidate.probes) and not self.candidate.only_probes

    def start(self, spec: TrialSpec) -> None:
        self.running[spec.number, spec.repeat] = spec
        self.started.add((spec.number, spec.repeat))
        self._longest_slices[_key(spec.settings)] = max(self.longest_slice(spec), spec.seconds or 0.0)
        while (self.next_number, 0) in self.started:
            self.next_number += 1

    def finish(self, trial: Trial) -> None:
        del self.running[trial.order.number, trial.order.repeat]
        if trial.order.repeat:
            return
        bisect.insort(self.finished, trial, key=_number)
        bisect.insort(self._ranked, trial, key=self._rank)
        self.search_seconds += trial.seconds if trial.order.number else 0.0
        if not trial.order.probe:
            self._can_train |= trial.status not in ("skipped", "failed") or trial.ran_out_of_memory
        if trial.status == "scored":
            self.best = min(self.best or trial, trial, key=self._rank)
            self.has_full_fit |= not trial.was_cut_far_short

    def longest_slice(self, spec: TrialSpec) -> float:
        """The most time that a trial with these settings has been allowed."""
        return self._longest_slices.get(_key(spec.settings), 0.0)

    def next_settings(self, shown: int) -> dict[str, Value] | None:
        """A probe, the default, or valid and untried settings from a searcher that sees trials below `shown`."""
        if self.has_probe:
            return self.candidate.probes[self.next_number]
        if self.is_unopened:
            return self.candidate.first
        end = bisect.bisect_left(self.finished, shown, key=_number)
        best = islice((trial for trial in self._ranked if _number(trial) < shown), _BEST_SHOWN)
        history = {_number(trial): trial for trial in (*best, *self.finished[max(end - _LATEST_SHOWN, 0) : end])}
        variations = (trial for trial in history.values() if not trial.order.probe)
        for point in self._searcher(self.next_number, sorted(variations, key=self._rank)):
            settings = {**self.candidate.first, **point}
            if _key(settings) not in self._longest_slices and self.candidate.accepts(settings):
                return settings
        self._is_exhausted = True
        return None

    def _rank(self, trial: Trial) -> tuple[bool, float, int]:
        return trial.rank(self._max_latency_ms)


def _key(settings: Mapping[str, Value]) -> tuple[Any, ...]:
    """One is kept for every trial, and a set of pairs would take eight times the memory."""
    return tuple(chain.from_iterable(sorted(settings.items())))


def _number(trial: Trial) -> int:
    return trial.order.number
