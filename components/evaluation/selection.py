"""The choice of a winner, from validation figures alone."""

from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    family: str
    error: float
    """The validation score, negated if necessary so that lower is better."""
    latency_ms: float


def choose_winner(
    candidates: Sequence[Candidate], tolerance: float, max_latency_ms: float | None = None
) -> tuple[str, str] | None:
    """The winning family and the reason, or None if every one is too slow. `candidates` come simplest first."""
    eligible = [c for c in candidates if max_latency_ms is None or c.latency_ms <= max_latency_ms]
    if not eligible:
        return None
    best = min(eligible, key=lambda c: c.error)
    winner = next(c for c in eligible if c.error - best.error <= tolerance * abs(best.error) + 1e-12)
    scope = " among those within the latency limit" if len(eligible) < len(candidates) else ""
    if winner is best:
        return winner.family, f"{winner.family} had the best validation score{scope}."
    return winner.family, (
        f"{winner.family} is simpler than {best.family}, which had the best validation score{scope}, "
        f"and came within {100 * tolerance:g}% of it."
    )
