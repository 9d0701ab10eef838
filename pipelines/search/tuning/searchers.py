"""The searchers that `--searcher` names, one for each family.

A suggestion depends only on the seed, the trial's number and the trials that it is shown. So a resumed or extended
search needs no searcher's state, and goes on as if it had never stopped.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from ray import tune
from ray.tune.search.variant_generator import generate_variants

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Range, Space, Value
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.search.candidates import CandidateFamily, nearest
from seqarena.pipelines.search.family_trials import Searcher
from seqarena.pipelines.search.records import Trial

T = TypeVar("T")

_ATTEMPTS = 40  # at settings that are valid and untried, before a space counts as used up


def searcher_for(candidate: CandidateFamily, search: Search) -> Searcher:
    searchers: dict[str, Callable[..., Searcher]] = {"optuna": _optuna, "random": _random, "grid": _grid}
    return built("searcher", searchers[search.searcher_name], search.searcher or {}, candidate, search.seed)


def built(key: str, build: Callable[..., T], choice: Mapping[str, Any], *positional: Any) -> T:
    """Call `build` with the arguments that the user wrote under `search.key`."""
    try:
        return build(*positional, **{name: value for name, value in choice.items() if name != "name"})
    except (AssertionError, TypeError, ValueError) as error:  # how Tune and Optuna refuse an argument
        reason = str(error).rpartition("() ")[2].replace("got multiple values for", "seqarena itself sets the")
        raise InputError(f"Bad settings in 'search.{key}': {reason.rstrip('.!')}.") from None


def tune_space(space: Space) -> dict[str, Any]:
    """The same search space in Tune's terms."""
    return {key: _domain(domain) for key, domain in space.items()}


def _random(candidate: CandidateFamily, seed: int) -> Searcher:
    """Tune's variant generator, as in its default search."""

    def suggest(number: int, history: Sequence[Trial]) -> Iterator[dict[str, Value]]:
        # Given a number instead, Tune would make the same draw for every setting.
        generator = np.random.default_rng(_seed(seed, candidate.name, number))
        for _ in range(_ATTEMPTS if candidate.space else 0):
            yield next(generate_variants(tune_space(candidate.space), random_state=generator))[1]

    return suggest


def _grid(candidate: CandidateFamily, seed: int) -> Searcher:
    """Every combination of the choices, by the same generator."""
    grid = {key: tune.grid_search(choices) for key, choices in candidate.space.items() if isinstance(choices, list)}
    points = (point for _, point in generate_variants(grid))
    return lambda number, history: points


def _optuna(candidate: CandidateFamily, seed: int, n_startup_trials: int = 4, **arguments: Any) -> Searcher:
    """Tune's `OptunaSearch`. The arguments are those of Optuna's `TPESampler`."""
    at_random, random_trials = _random(candidate, seed), int(n_startup_trials)

    def sampler(number: int) -> Any:
        import optuna  # takes a second, which the first trials need not wait for

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        return optuna.samplers.TPESampler(**arguments, n_startup_trials=0, seed=_seed(seed, candidate.name, number))

    def suggest(number: int, history: Sequence[Trial]) -> Iterator[dict[str, Value]]:
        if candidate.space and history and max(trial.order.number for trial in history) + 1 >= random_trials:
            from ray.tune.search.optuna import OptunaSearch

            space = OptunaSearch.convert_search_space(tune_space(candidate.space))
            searcher = OptunaSearch(space, metric="rank", mode="min", sampler=sampler(number))
            # TPE reads only the order of values, so ranks serve, and they give diverged and slow trials a place too.
            for rank, trial in enumerate(history):
                point = {key: nearest(trial.order.settings[key], domain) for key, domain in candidate.space.items()}
                searcher.add_evaluated_point(point, rank)
            yield searcher.suggest(str(number)) or {}
        yield from at_random(number, history)  # TPE would insist on a point that was refused

    if arguments:
        sampler(0)  # refuses wrong ones now
    return suggest


def _seed(*facts: object) -> int:
    return zlib.crc32(repr(facts).encode())


def _domain(domain: Range | list[Value]) -> Any:
    if isinstance(domain, list):
        return tune.choice(domain)
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return (tune.lograndint if domain.log else tune.randint)(domain.low, domain.high + 1)
    return (tune.loguniform if domain.log else tune.uniform)(domain.low, domain.high)
