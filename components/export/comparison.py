"""Compare an exported Bundle's predictions and speed with those of the PyTorch original."""

import random
import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from seqarena.components.core.bundle import Bundle
from seqarena.components.export.report import PredictionDiff, Speedup

_ROUNDS, _SINGLES = 3, 4
_USUAL_WORDS, _MOST_WORDS = 12, 200


def vocabulary_words(tokenizer: Tokenizer) -> list[str]:
    """The tokens that are words by themselves."""
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    return [word for word in map(str.strip, pieces) if word.isalnum()] or ["a"]


def random_instances(bundle: Bundle, tokenizer: Tokenizer, tokens: int) -> list[Any]:
    """Texts of random words, about `tokens` in all and as long as those of training. A Bundle holds no real ones."""
    rng, task, words = random.Random(0), bundle.task, vocabulary_words(tokenizer)
    lengths = getattr(task.spec, "lengths", None)
    usual = min(lengths.mean, _MOST_WORDS) if lengths and lengths.mean else _USUAL_WORDS

    def text(share: float) -> str:
        return " ".join(rng.choices(words, k=max(round(share * usual * rng.uniform(0.5, 1.5)), 1)))

    count = max(round(tokens / usual), 2)
    return bundle.parse([task.Request.random(task.spec, text, index) for index in range(count)])


def prediction_diff(original: Bundle, exported: Bundle, instances: Sequence[Any], kind: str) -> PredictionDiff:
    """How the two Bundles' predictions differ on `instances`, which the report describes as `kind`."""
    changed: list[bool] = []
    moves: list[float] = []
    response = original.task.Response
    for pair in zip(original.predict(instances), exported.predict(instances), strict=True):
        changed += [old != new for old, new in zip(*map(response.choices, pair), strict=True)]
        moves += [abs(old - new) for old, new in zip(*map(response.numbers, pair), strict=True)]
    return PredictionDiff(
        measured_on=f"{len(instances):,} {kind}",
        changed=statistics.fmean(changed) if changed else None,
        largest_change=max(moves, default=None),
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
