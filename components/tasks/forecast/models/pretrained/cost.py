"""Estimate a pretrained forecaster's time from its FLOPs."""

from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.pretrained.learner import PATHS

_GROWTH = 1.2  # the history at the last origin, relative to a typical training series
_EFFICIENCY = 0.8  # the share of `_core_flops` that a forward pass reaches
_GPU_FLOPS = 2e12  # a modest card's, in single precision
_LOADING_FLOPS = 1000  # FLOPs that take as long as reading and rounding one weight
_IMPORT_SECONDS = 6.0  # for Transformers; a trial's worker has torch already


def loading_seconds(weights: float) -> float:
    return _IMPORT_SECONDS + weights * _LOADING_FLOPS / _core_flops()


def computing_seconds(flops: float, *, gpu: bool) -> float:
    """On one core, or on a GPU."""
    return flops / (_GPU_FLOPS if gpu else _EFFICIENCY * _core_flops())


def patches_read(spec: ForecastSpec, context: int, patch: int) -> int:
    """The tokens of history in a typical forecast."""
    return -(-min(context, round(_GROWTH * spec.typical_length)) // patch)


def passes(horizon: int, reach: int) -> int:
    """The forward passes of one forecast, if each gives `reach` steps."""
    return 1 + len(PATHS) * ((horizon - 1) // reach)


def _core_flops() -> float:
    from seqarena.components.training.cpu_kernels import core_flops

    return core_flops()
