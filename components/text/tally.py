"""How often a model gives each label."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

PREDICTED = "predicted"
"""The key under which a calibration keeps the `tally` of the validation predictions."""
NOTHING = ""


def tally(labels: Iterable[Sequence[str]]) -> dict[str, float]:
    """Count labels. Each text adds 1, divided among its labels or entities, or to `NOTHING` if it has none."""
    counts: dict[str, float] = defaultdict(float)
    for own in labels:
        for label in own or [NOTHING]:
            counts[label] += 1 / max(len(own), 1)
    return {label: round(count, 3) for label, count in sorted(counts.items())}
