"""Choose the Chronos model that fits the time budget, by estimating its FLOPs. Needs no download."""

from typing import NamedTuple

from seqarena.components.hub.choice import Choice
from seqarena.components.tasks.forecast.data.spec import ForecastSpec

BEST = "amazon/chronos-2"
LONGEST_CONTEXT = 2048
PATHS = [1, 4, 7]
"""Indices of the quantiles that are fed back to forecast further than a model can in one pass."""

_PATCH = 16
_AMPLE_CONTEXT = 512  # more history than this gains less than a larger model does
_LEAST_CONTEXT = 128
_GROWTH = 1.2  # the history at the last origin, relative to a typical training series
_EFFICIENCY = 0.75  # the share of `_core_flops` that a forward pass reaches
_GPU_FLOPS = 2e12  # a modest card's, in single precision
_LOADING_FLOPS = 2500  # FLOPs that take as long as reading and rounding one weight
_IMPORT_SECONDS = 8.0  # for Amazon's package and Transformers; a trial's worker has torch already


class _Size(NamedTuple):
    """A model's size. Weights are counted in millions, and `reach` is the most steps that one pass forecasts."""

    name: str
    weights: float
    per_token: float
    per_case: float
    reach: int

    def flops(self, steps: int, horizon: int, covariates: int) -> float:
        """The FLOPs of one forecast."""
        tokens = -(-steps // _PATCH) + 1
        if self.name == BEST:
            tokens = (tokens + -(-min(horizon, self.reach) // _PATCH)) * (1 + covariates)
        passes = 1 + len(PATHS) * ((horizon - 1) // self.reach)
        return 2e6 * passes * (tokens * self.per_token + self.per_case)


# Chronos-Bolt-base is left out: it costs as much as Chronos-2, and is less accurate.
_CHRONOS_2 = _Size(BEST, 119.5, 115.8, 0, 1024)
# Bolt's decoder runs on few rows at a time, so its weights count twice. So do most of the tiny model's.
_SMALL = _Size("amazon/chronos-bolt-small", 47.7, 23.1, 48, 64)
_MINI = _Size("amazon/chronos-bolt-mini", 21.2, 11.5, 22, 64)
_TINY = _Size("amazon/chronos-bolt-tiny", 8.7, 6.0, 10, 64)


def choose_chronos(spec: ForecastSpec, cases: int, seconds: float | None, *, gpu: bool) -> Choice:
    """The most accurate Chronos that loads and forecasts `cases` histories in `seconds`, on one core or a GPU."""
    if seconds is None:
        reason = f"{BEST} is the most accurate, and time is not limited."
        return Choice(BEST, {"model": BEST, "context": LONGEST_CONTEXT}, reason)
    covariates = sum(covariate.kind != "static" for covariate in spec.covariates)
    pace = _GPU_FLOPS if gpu else _EFFICIENCY * _core_flops()

    def needed(size: _Size, context: int) -> float:
        steps = min(context, round(_GROWTH * spec.typical_length))
        loading = _IMPORT_SECONDS + 1e6 * size.weights * _LOADING_FLOPS / _core_flops()
        return loading + cases * size.flops(steps, spec.horizon, covariates) / pace

    for size, context in _candidates(spec, covariates):
        if (cost := needed(size, context)) <= seconds:
            reason = (
                f"{size.name}, reading up to {context:,} steps, should take about {cost:.0f} s of the {seconds:.0f} s "
                f"available for {cases:,} forecasts"
            )
            if (size, context) != (_CHRONOS_2, LONGEST_CONTEXT):
                reason += f"; {BEST} in full would take {needed(_CHRONOS_2, LONGEST_CONTEXT):.0f} s"
            return Choice(size.name, {"model": size.name, "context": context}, f"{reason}.")
    return Choice(
        BEST, None, f"even its smallest model cannot forecast {cases:,} held-out cases in its {seconds:.0f} s"
    )


def _candidates(spec: ForecastSpec, covariates: int) -> list[tuple[_Size, int]]:
    """Models and contexts, most accurate first."""
    # The least context shows one whole cycle of the longest season that fits, and the start of it again.
    cycle = max((season for season in spec.seasons if season + spec.season <= _AMPLE_CONTEXT), default=0)
    least = min(max(_LEAST_CONTEXT, cycle + spec.season, 2 * spec.horizon), _AMPLE_CONTEXT)
    least += -least % _PATCH
    contexts = [LONGEST_CONTEXT, 1024, *(steps for steps in (_AMPLE_CONTEXT, 384, 256) if steps > least), least]
    # Only Chronos-2 reads covariates, which are worth more than a long history.
    candidates = [(_CHRONOS_2, context) for context in contexts if covariates or context >= _AMPLE_CONTEXT]
    return candidates + [(size, context) for size in (_SMALL, _MINI, _TINY) for context in contexts]


def _core_flops() -> float:
    from seqarena.components.tasks.forecast.models.pretrained.linear import core_flops

    return core_flops()
