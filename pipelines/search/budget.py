"""How much of the command's wall time the search may use, given what must still happen after it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from seqarena.pipelines.search.records import Trial

_CHEAP_SECONDS = 10.0
_CHEAP_SHARE = 0.03
_PRETRAINED_LOAD_SECONDS = 6.0
_TEST_COST = 0.15  # of a fit's time, for a test part as large as the training part: one pass against a few epochs


def is_cheap(trial: Trial, budget_seconds: float | None) -> bool:
    """Whether a family is refitted on training plus validation before the test."""
    affordable = budget_seconds is None or trial.fit_seconds <= max(_CHEAP_SECONDS, _CHEAP_SHARE * budget_seconds)
    return not trial.order.is_neural and affordable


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

    def left(self, leaders: Sequence[Trial]) -> float:
        """Seconds for more trials, if `leaders` (each family's best, best first) go to the test."""
        reserve = self.closing_seconds
        for trial in leaders:
            reserve += trial.scoring_seconds * self.test_to_validation
            reserve += 1.2 * trial.fit_seconds * is_cheap(trial, self.seconds)
            reserve += _PRETRAINED_LOAD_SECONDS * (trial.order.kind == "pretrained" and self.test_to_train > 0)
        if self.refits_winner:
            # A simpler family near the best may win in its place, so the dearer of the first two is allowed for.
            reserve += max((trial.fit_seconds for trial in leaders[:2]), default=0.0)
        return self.deadline - self.clock() - reserve

    def longest_trial(self, left: float) -> float:
        """The longest fit in `left` seconds that also leaves time for its own test and, should it win, its refit."""
        return left / (1 + self.refits_winner + _TEST_COST * self.test_to_train)
