"""How a Bundle in another runtime differs from itself in PyTorch: in its answers, and in its speed."""

import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction
from seqarena.components.runtimes.onnx.probes import Probes
from seqarena.components.runtimes.onnx.reports import Loss, Speedup

_ROUNDS, _SINGLES = 3, 4


def loss(original: Bundle, exported: Bundle, probes: Probes) -> Loss:
    before, after = original.predict(probes.instances), exported.predict(probes.instances)
    changed: list[bool] = []
    moves: list[float] = []
    for (choices, scores), (new_choices, new_scores) in zip(map(_parts, before), map(_parts, after), strict=True):
        changed += [old != new for old, new in zip(choices, new_choices, strict=True)]
        moves += [abs(old - new) for old, new in zip(scores, new_scores, strict=True)]
    metrics = {}
    if probes.cases:
        old, new = (original.task.score(predictions, probes.cases).metrics for predictions in (before, after))
        metrics = {name: (old[name], new[name]) for name in original.task.metrics if name in old}
    return Loss(
        measured_on=probes.description,
        changed=statistics.fmean(changed) if changed else None,
        largest_change=max(moves, default=None),
        metrics=metrics,
    )


def speedup(original: Bundle, exported: Bundle, instances: Sequence[Any]) -> Speedup:
    """In this thread's processor time, so that other work on the machine counts little. Both must use no other."""

    def ratio(batches: Sequence[Sequence[Any]]) -> float:
        # They take turns and each one's best round counts, because the first pays for allocations.
        before, after = np.min([[seconds(original, batches), seconds(exported, batches)] for _ in range(_ROUNDS)], 0)
        return float(before / after)

    def seconds(bundle: Bundle, batches: Sequence[Sequence[Any]]) -> float:
        began = time.thread_time()
        for batch in batches:
            bundle.predict(batch)
        return time.thread_time() - began

    return Speedup(single=ratio([[instance] for instance in instances[:_SINGLES]]), batch=ratio([instances]))


def _parts(prediction: Prediction) -> tuple[list[Any], list[float]]:
    """The choices that a prediction makes, and its scores."""
    match prediction:
        case {"label": label, "scores": scores}:
            return [label], list(scores.values())
        case {"tags": tags}:
            return tags, []
        case {"start": start, "end": end, "score": score}:
            return [(start, end)], [score]
        case {"candidates": [best, *_]}:
            return [best["text"]], [best["score"]]
        case {"guesses": guesses}:
            return [guess["text"] for guess in guesses], []
        case {"vector": vector}:
            return [], vector
        case _:
            return [], []
