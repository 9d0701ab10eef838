"""Compare an exported Bundle's predictions and speed with those of the PyTorch original."""

import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqarena.components.core.bundle import Bundle
from seqarena.components.export.probes import Probes
from seqarena.components.export.report import PredictionDiff, Speedup

_ROUNDS, _SINGLES = 3, 4


def loss(original: Bundle, exported: Bundle, probes: Probes) -> PredictionDiff:
    before, after = original.predict(probes.instances), exported.predict(probes.instances)
    changed: list[bool] = []
    moves: list[float] = []
    response = original.task.Response
    for pair in zip(before, after, strict=True):
        changed += [old != new for old, new in zip(*map(response.choices, pair), strict=True)]
        moves += [abs(old - new) for old, new in zip(*map(response.numbers, pair), strict=True)]
    metrics = {}
    if probes.cases:
        old, new = (original.task.score(predictions, probes.cases).metrics for predictions in (before, after))
        metrics = {name: (old[name], new[name]) for name in original.task.metrics if name in old}
    return PredictionDiff(
        measured_on=probes.description,
        changed=statistics.fmean(changed) if changed else None,
        largest_change=max(moves, default=None),
        metrics=metrics,
    )


def speedup(original: Bundle, exported: Bundle, instances: Sequence[Any]) -> Speedup:
    """Time both in this thread's CPU time, so that other load counts little. Both must run on this thread alone."""

    def ratio(batches: Sequence[Sequence[Any]]) -> float:
        # The two alternate, and each one's best round counts, because the first round pays for allocations.
        before, after = np.min([[seconds(original, batches), seconds(exported, batches)] for _ in range(_ROUNDS)], 0)
        return float(before / after)

    def seconds(bundle: Bundle, batches: Sequence[Sequence[Any]]) -> float:
        began = time.thread_time()
        for batch in batches:
            bundle.predict(batch)
        return time.thread_time() - began

    return Speedup(single=ratio([[instance] for instance in instances[:_SINGLES]]), batch=ratio([instances]))
