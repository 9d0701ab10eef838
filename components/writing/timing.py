"""Time budgets for the steps before and after a writer's training: tokenising, and the final scoring."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from seqarena.components.base.errors import NoTimeToScoreError
from seqarena.components.training.context import FitContext
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.writing.sampling import evenly_spaced

T = TypeVar("T")
U = TypeVar("U")

_TOKENISING_SHARE = 0.1  # of the time left; training is so much slower that it would not reach the rest anyway
_SCORING_LIMIT = 0.85  # of the time left
_PROBING_SHARE, _MORE_PROBES = 0.1, 4  # of the time left, which a second probe may take; its size, against the first
_NEGLIGIBLE = 3.0  # seconds; a family is never skipped for scoring that takes no longer than this


def seconds_left(fit_context: FitContext) -> float:
    """Return the seconds until the deadline, broadcast so that every worker gets the same value."""
    if (deadline := fit_context.deadline) is None:
        return math.inf
    return ProcessGroup(fit_context.device).broadcast(lambda: max(deadline - time.time(), 0.0))


def tokenise_in_time(
    tokenise: Callable[[Sequence[T]], list[U]], items: Sequence[T], chunk: int, fit_context: FitContext
) -> list[U]:
    """Tokenise `items` in order, `chunk` at a time, until all are done or their share of the time is spent."""
    until = (1 - _TOKENISING_SHARE) * seconds_left(fit_context)
    done: list[U] = []
    for start in range(0, len(items), chunk):
        done += tokenise(items[start : start + chunk])
        if fit_context.deadline is not None and seconds_left(fit_context) <= until:
            break
    return done


def scoring_seconds(
    predict: Callable[[Sequence[T]], object], cases: Sequence[T], probes: int, fit_context: FitContext
) -> float:
    """How long all the scoring after this fit will take, from the time of `predict` on about `probes` cases.

    A small batch costs far more for each case than a full one, so an estimate that matters is made again on more.
    """
    if fit_context.deadline is None:
        return 0.0
    much, scored = _PROBING_SHARE * seconds_left(fit_context), len(cases) * fit_context.scoring_passes

    def pace(count: int) -> float:
        sample, began = evenly_spaced(cases, count), time.perf_counter()
        predict(sample)
        return (time.perf_counter() - began) / len(sample)

    def measure() -> float:
        first, more = pace(probes), min(_MORE_PROBES * probes, len(cases))
        if more > probes and first * more < much < first * scored:
            return min(first, pace(more)) * scored
        return first * scored

    return ProcessGroup(fit_context.device).broadcast(measure)


def reserve(seconds: float, fit_context: FitContext) -> FitContext:
    """Return `fit_context` with `seconds` reserved for scoring. Raises `NoTimeToScoreError` if they do not fit."""
    left = seconds_left(fit_context)
    if seconds > max(_SCORING_LIMIT * left, _NEGLIGIBLE):
        raise NoTimeToScoreError(
            f"too slow for the budget: scoring the held-out text alone would take about {seconds:,.0f} s, "
            f"and {left:,.0f} s are left (a smaller --test-size would take less)",
            seconds / fit_context.scoring_passes,
        )
    return fit_context.earlier(min(seconds, _SCORING_LIMIT * left))
