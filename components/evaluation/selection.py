"""The choice of a winner, from validation figures alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from seqarena.components.evaluation.scorecard import Metric, Scorecard

_TOLERANCE = 0.01
_LEAD_OVER_ENSEMBLE = (
    0.03  # a family's score is the best of its trials, which flatters it; an ensemble's is out of fold
)
_ONE_SIDED = 1.645 / 1.96  # from the half-width of a 95% interval to a bound that holds 95 times in 100


class Candidate(NamedTuple):
    family: str
    error: float
    """The validation score, negated if necessary so that lower is better."""
    latency_ms: float
    kind: str = "baseline"


def choose_winner(
    candidates: Sequence[Candidate], tolerance: float | None, max_latency_ms: float | None = None
) -> tuple[str, str] | None:
    """The winning family and the reason, or None if every one is too slow. `candidates` come simplest first.

    Unless the user gives a `tolerance`, only a naive baseline, or a clear lead, is preferred to an ensemble.
    """
    eligible = [c for c in candidates if max_latency_ms is None or c.latency_ms <= max_latency_ms]
    if not eligible:
        return None
    best, allowed = min(eligible, key=lambda c: c.error), _TOLERANCE if tolerance is None else tolerance
    winner = next(c for c in eligible if _is_within(c, best, allowed))
    if winner.kind == "pretrained":  # they come in the order in which they were named, and none is the simpler for it
        winner = min((c for c in eligible if c.kind == "pretrained"), key=lambda c: c.error)
    if tolerance is None and winner.kind != "naive":
        naive = min((c.error for c in eligible if c.kind == "naive"), default=math.inf)
        ensembles = (c for c in eligible if c.kind == "ensemble" and c.error < naive)
        winner = next((c for c in ensembles if _is_within(c, best, _LEAD_OVER_ENSEMBLE)), winner)
    scope = " among those within the latency limit" if len(eligible) < len(candidates) else ""
    if winner is best:
        return winner.family, f"{winner.family} had the best validation score{scope}."
    merit, margin = ("steadier", _LEAD_OVER_ENSEMBLE) if winner.kind == "ensemble" else ("simpler", allowed)
    return winner.family, (
        f"{winner.family} is {merit} than {best.family}, which had the best validation score{scope}, "
        f"and came within {100 * margin:g}% of it."
    )


def cautious_error(card: Scorecard, name: str, metric: Metric, cases: int) -> float:
    """The error by which a score on only some of the folds is ranked among cross-validated ones: its upper bound.

    So a lead counts only as far as it is beyond the luck of those folds' `cases`.
    """
    score, interval = card.metrics[name], card.interval(name)
    sampled = _ONE_SIDED * (interval[1] - interval[0]) / 2 if interval else 0.0
    # The bootstrap sees no luck in a perfect score, and none is made of a few cases. The rule of three covers both.
    return metric.error(score) + max(sampled, abs(score) * 3 / (cases + 3))


def _is_within(candidate: Candidate, best: Candidate, share: float) -> bool:
    return candidate.error - best.error <= share * abs(best.error) + 1e-12
