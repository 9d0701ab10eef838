"""How much of the command's wall time the search may use, given what must still happen after it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from seqarena.components.core.task import Task
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.search.records import Trial

_CHEAP_SECONDS = 10.0
_CHEAP_SHARE = 0.03
_PRETRAINED_LOAD_SECONDS = 6.0
_TEST_COST = 0.15  # of a fit's time, for a test part as large as the training part: one pass against a few epochs
_LIBRARY_SECONDS = 8.0  # to import what the per-series models need, and to start the workers that they spread over
_LIKELY_MEMBERS = 4
_WORKER_START_SECONDS = 5.0
_PREVIEW_SHARE, _LEAST_PREVIEW_SECONDS, _UNBUDGETED_PREVIEW_SECONDS = 0.1, 20.0, 120.0


def is_cheap(trial: Trial, budget_seconds: float | None) -> bool:
    """Whether a family is refitted on training plus validation before the test. Cross-validation has seen to that."""
    affordable = budget_seconds is None or trial.fit_seconds <= max(_CHEAP_SECONDS, _CHEAP_SHARE * budget_seconds)
    return trial.order.learns and not trial.order.is_neural and not trial.folds and affordable


def ships_a_refit(task: Task[Any, Any, Any], experiment: Experiment, test_rows: int, *, is_small: bool) -> bool:
    """Whether the winner is fitted again after the test, with the test part. A test file beside small data is not."""
    return task.refits_on_all_data or (is_small and test_rows > 0 and not experiment.data.test)


def preview_seconds(budget_seconds: float | None) -> float:
    """The most time that the winner's predictions for the report may take."""
    if budget_seconds is None:
        return _UNBUDGETED_PREVIEW_SECONDS
    return max(_PREVIEW_SHARE * budget_seconds, _LEAST_PREVIEW_SECONDS)


@dataclass(frozen=True)
class Budget:
    seconds: float
    deadline: float
    closing_seconds: float
    """What the later stages cost whoever wins: starting processes and Train jobs, the report, the registry."""
    test_to_validation: float
    test_to_train: float
    refits_winner: bool
    clock: Callable[[], float] = time.time
    cores: int = 1
    """Those over which per-series models and an ensemble's refits are spread."""
    has_ensemble: bool = False
    train_job_seconds: float = 0.0
    """What a network's refit takes to start, where it is a Train job."""
    refits_before_test: bool = False
    """Whether a winner that has not trained on the validation part does so before the test, as on a small file."""
    preview_to_validation: float = 0.0
    """The winner's predictions for the report, in passes over the validation part."""

    def left(self, leaders: Sequence[Trial]) -> float:
        """Seconds for more trials, if `leaders` (each family's best, best first) go to the test."""
        return self.left_to_refit(leaders) - self.refit_reserve(leaders)

    def left_to_refit(self, finalists: Sequence[Trial]) -> float:
        """Seconds that would remain after the test, if the search ended now."""
        likely = finalists[: _LIKELY_MEMBERS if self.has_ensemble else 1]
        preview = self.preview_to_validation * sum(trial.scoring_seconds for trial in likely)
        reserve = self.closing_seconds + min(preview, preview_seconds(self.seconds))
        tested = finalists if self.test_to_train else ()
        reserve += _LIBRARY_SECONDS * any(trial.order.spreads for trial in tested)
        return self.deadline - self.clock() - reserve - sum(map(self.test_seconds, tested))

    def test_seconds(self, trial: Trial) -> float:
        """The wall time of a finalist's test, with the refit or the loading that comes before it."""
        seconds = trial.scoring_seconds * self.test_passes(spreads=trial.order.spreads)
        seconds += 1.2 * trial.fit_seconds * is_cheap(trial, self.seconds)
        return seconds + _PRETRAINED_LOAD_SECONDS * (trial.order.kind in ("pretrained", "zero_shot"))

    def test_passes(self, *, spreads: bool) -> float:
        """The wall time of a family's test, in passes over the validation part."""
        return self.test_to_validation / (self.cores if spreads else 1)

    def refit_reserve(self, leaders: Sequence[Trial]) -> float:
        # A simpler family near the best may win in its place, so the dearer of the first two is allowed for.
        alone = max((self._refits(trial) * self.refit_seconds([trial]) for trial in leaders[:2]), default=0.0)
        return max(alone, self.refit_seconds(leaders[:_LIKELY_MEMBERS])) if self.has_ensemble else alone

    def refit_seconds(self, trials: Sequence[Trial]) -> float:
        """The wall time to fit all of these again. `closing_seconds` holds the start of one Train job."""
        learners = [trial for trial in trials if trial.order.learns]
        jobs = [trial.refit_seconds for trial in learners if trial.order.is_neural and self.train_job_seconds]
        rest = [trial.refit_seconds for trial in learners if not (trial.order.is_neural and self.train_job_seconds)]
        side_by_side = max(*rest, sum(rest) / self.cores) + _WORKER_START_SECONDS if len(rest) > 1 else sum(rest)
        return min(side_by_side, sum(rest)) + sum(jobs) + self.train_job_seconds * max(len(jobs) - 1, 0)

    def longest_trial(self, left: float) -> float:
        """The longest fit in `left` seconds that also leaves time for its own test and, should it win, its refit."""
        return left / (1 + self.refits_before_test + self.refits_winner + _TEST_COST * self.test_to_train)

    def _refits(self, winner: Trial) -> int:
        return (self.refits_before_test and not winner.has_all_rows) + self.refits_winner
