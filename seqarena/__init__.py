"""Race sequence models against honest baselines under one budget, and serve the winner.

The names in `__all__`, here and in `seqarena.extending`, are the whole public Python interface. Most load on first
use, to keep `--help` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqarena.components.base.errors import InputError, StageError

if TYPE_CHECKING:
    from seqarena.api.doctor import doctor
    from seqarena.api.fits import Fit, fit
    from seqarena.api.model import Model, export, load
    from seqarena.api.runs import Result, import_model, inspect, pretrain, run, train, trials, update

__all__ = [
    "Fit",
    "InputError",
    "Model",
    "Result",
    "StageError",
    "doctor",
    "export",
    "fit",
    "import_model",
    "inspect",
    "load",
    "pretrain",
    "run",
    "train",
    "trials",
    "update",
]

_MODULES = {"doctor": "doctor", "Fit": "fits", "fit": "fits", "Model": "model", "load": "model", "export": "model"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'seqarena' has no attribute '{name}'")
    return getattr(import_module(f"seqarena.api.{_MODULES.get(name, 'runs')}"), name)


def __dir__() -> list[str]:
    return __all__
