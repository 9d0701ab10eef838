"""Race sequence models against honest baselines under one budget, and serve the winner.

The names in `__all__`, here and in `seqarena.extending`, are the whole public Python interface. These load on first
use, to keep `--help` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqarena.api.doctor import doctor
    from seqarena.api.fits import Fit, fit
    from seqarena.api.model import Model, load
    from seqarena.api.runs import Result, import_model, inspect, pretrain, run, train
    from seqarena.components.base.errors import InputError, StageError

__all__ = [
    "Fit",
    "InputError",
    "Model",
    "Result",
    "StageError",
    "doctor",
    "fit",
    "import_model",
    "inspect",
    "load",
    "pretrain",
    "run",
    "train",
]

_HOMES = {
    "InputError": "components.base.errors",
    "StageError": "components.base.errors",
    "doctor": "api.doctor",
    "Fit": "api.fits",
    "fit": "api.fits",
    "Model": "api.model",
    "load": "api.model",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'seqarena' has no attribute '{name}'")
    return getattr(import_module(f"seqarena.{_HOMES.get(name, 'api.runs')}"), name)


def __dir__() -> list[str]:
    return __all__
