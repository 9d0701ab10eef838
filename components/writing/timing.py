"""Fitting into the time what comes before and after a writer's training: tokenising, and the final scoring."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from seqarena.components.core.errors import NoTimeToScoreError
from seqarena.components.training.context import Control
from seqarena.components.training.process_group import Team
from seqarena.components.writing.sampling import spread

T = TypeVar("T")
U = TypeVar("U")

_TOKENISING_SHARE = 0.1  # of the time left; training is so much slower that it would not reach the rest anyway
_SCORING_LIMIT = 0.85  # of the time left
_TRIFLE = 3.0  # seconds of scoring that never cost a family its place


def seconds_left(control: Control) -> float:
    """The same on every worker."""
    deadline = control.deadline
    return math.inf if deadline is None else Team(control.device).agree(lambda: max(deadline - time.time(), 0.0))


def tokenise_in_time(
    tokenise: Callable[[Sequence[T]], list[U]], items: Sequence[T], chunk: int, control: Control
) -> list[U]:
    """`tokenise` of the first items, `chunk` at a time, until all are done or their share of the time is spent."""
    until = (1 - _TOKENISING_SHARE) * seconds_left(control)
    done: list[U] = []
    for start in range(0, len(items), chunk):
        done += tokenise(items[start : start + chunk])
        if control.deadline is not None and seconds_left(control) <= until:
            break
    return done


def scoring_seconds(
    predict: Callable[[Sequence[T]], object], cases: Sequence[T], probes: int, control: Control
) -> float:
    """How long all the scoring after this fit will take, from the time of `predict` on about `probes` cases."""
    if control.deadline is None:
        return 0.0
    sample = spread(cases, probes)

    def measure() -> float:
        began = time.perf_counter()
        predict(sample)
        return (time.perf_counter() - began) / len(sample) * len(cases) * control.scoring_passes

    return Team(control.device).agree(measure)


def reserve(seconds: float, control: Control) -> Control:
    """The conditions for a training that leaves `seconds` for scoring, if there is room for one."""
    left = seconds_left(control)
    if seconds > max(_SCORING_LIMIT * left, _TRIFLE):
        raise NoTimeToScoreError(
            f"too slow for the budget: scoring the held-out text alone would take about {seconds:,.0f} s, "
            f"and {left:,.0f} s are left (a smaller --test-size would take less)",
            seconds / control.scoring_passes,
        )
    return control.earlier(min(seconds, _SCORING_LIMIT * left))
