"""The choice of a winner, from validation figures alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_TOLERANCE = 0.01
_LEAD_OVER_ENSEMBLE = (
    0.03  # a family's score is the best of its trials, which flatters it; an ensemble's is out of fold
)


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


def _is_within(candidate: Candidate, best: Candidate, share: float) -> bool:
    return candidate.error - best.error <= share * abs(best.error) + 1e-12
