"""A family's next configuration and pruning bar, as pure functions of its finished trials.

Optuna's study is rebuilt for each suggestion. So a resumed search needs no sampler state, and a suggestion depends on
the seed and on the trials that it is shown, never on timing.
"""

import statistics
import zlib
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from seqarena.components.base.settings import Range, Value
from seqarena.pipelines.search.candidates import CandidateFamily
from seqarena.pipelines.search.records import Trial

_ATTEMPTS = 40
_RANDOM_TRIALS = 4
_RUNGS = (0.35, 0.65)
_CURVES_FOR_A_BAR = 3


def next_settings(
    candidate: CandidateFamily,
    finished: Sequence[Trial],
    taken: Sequence[dict[str, Any]],
    seed: str,
    max_latency_ms: float | None,
) -> dict[str, Any] | None:
    """A valid configuration that is not among `taken`, or None if none is left to find."""
    if not candidate.space:
        return None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(domain) for key, domain in candidate.space.items()}
    base = zlib.crc32(seed.encode())
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=base))
    # TPE reads only the order of values, so ranks serve, and they give diverged and slow trials a place too.
    for rank, trial in enumerate(sorted(finished, key=lambda trial: trial.rank(max_latency_ms))):
        params = {
            k: v for k, v in trial.order.settings.items() if k in candidate.space and _holds(candidate.space[k], v)
        }
        known = {key: distributions[key] for key in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=known, value=rank))
    for attempt in range(_ATTEMPTS):
        settings = {**candidate.first, **study.ask(distributions).params}
        if settings not in taken and candidate.accepts(settings):
            return settings
        study.sampler = optuna.samplers.RandomSampler((base + attempt) % 2**32)  # TPE would insist
    return None


def pruning_bar(finished: Sequence[Trial]) -> tuple[tuple[float, float], ...]:
    """The median rule: at each rung, the median of the best errors that this family's trials had by then."""
    curves = [trial.history.curve for trial in finished if trial.history]
    if len(curves) < _CURVES_FOR_A_BAR:
        return ()
    bar = []
    for rung in _RUNGS:
        bests = []
        for curve in curves:
            seen = sum(point.progress < rung for point in curve) + 1
            bests.append(min(point.error for point in curve[:seen] if point.error is not None))
        bar.append((rung, statistics.median(bests)))
    return tuple(bar)


def _distribution(domain: Range | list[Value]) -> BaseDistribution:
    if isinstance(domain, list):
        return CategoricalDistribution(domain)
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return IntDistribution(domain.low, domain.high, log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _holds(domain: Range | list[Value], value: Value) -> bool:
    if isinstance(domain, list):
        return value in domain
    return isinstance(value, int | float) and domain.low <= value <= domain.high
