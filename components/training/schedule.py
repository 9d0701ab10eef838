"""The learning-rate schedule, which follows the step count or the elapsed time, whichever is further along."""

import math
import time

from seqarena.components.training.context import TrainConfig


class Schedule:
    """Tracks progress from 0 to 1, so that a fit that runs out of time still ends on a decayed learning rate."""

    def __init__(self, config: TrainConfig, steps: int, deadline: float | None) -> None:
        self.config = config
        self.steps = steps
        self.deadline = deadline
        self.started = time.time()
        self.head_start = 0.0
        """The progress made before resuming. Only the remainder is spread over the time until the deadline."""

    def progress(self, step: int, reserve: float) -> float:
        """Progress after `step` steps, keeping `reserve` seconds free before the deadline."""
        by_steps = step / self.steps
        if self.deadline is None:
            return by_steps
        # An estimated reserve is too high while the first steps are slow, so it never takes more than half.
        allowed = max(self.deadline - self.started, 1e-3)
        by_clock = (time.time() - self.started) / (allowed - min(reserve, allowed / 2))
        return min(max(by_steps, self.head_start + (1 - self.head_start) * by_clock), 1.0)

    def factor(self, progress: float) -> float:
        """The share of the peak learning rate for the step that starts at `progress`."""
        warmup = self.config.warmup
        if progress < warmup:
            return min((progress + 1 / self.steps) / warmup, 1.0)
        decayed = (progress - warmup) / (1 - warmup)
        match self.config.decay:
            case "linear":
                return 1 - decayed
            case "cosine":
                return (1 + math.cos(math.pi * decayed)) / 2
            case "inverse_sqrt":
                first = 1 / self.steps  # used as the warm-up when there is none
                return math.sqrt(max(warmup, first) / max(progress, first))
            case "none":
                return 1.0
