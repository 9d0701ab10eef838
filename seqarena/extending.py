"""What another package needs to add a forecaster, a classifier or a neural family. docs/extending.md shows their use.

These names are public. Each loads on first use, so that only those for networks import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqarena.components.base.errors import SkippedError
    from seqarena.components.base.settings import Range, Settings, Space, Value
    from seqarena.components.core.family import Backbone
    from seqarena.components.families.scratch.base import ScratchConfig, ScratchFamily
    from seqarena.components.families.scratch.stack import BlockConfig, BlockFamily
    from seqarena.components.tasks.classify.classifier import Classifier
    from seqarena.components.tasks.forecast.data.series import Series
    from seqarena.components.tasks.forecast.data.spec import ForecastSpec
    from seqarena.components.tasks.forecast.models.local.forecaster import Forecaster

__all__ = [
    "Backbone",
    "BlockConfig",
    "BlockFamily",
    "Classifier",
    "ForecastSpec",
    "Forecaster",
    "Range",
    "ScratchConfig",
    "ScratchFamily",
    "Series",
    "Settings",
    "SkippedError",
    "Space",
    "Value",
]

_MODULES = {
    "base.errors": ["SkippedError"],
    "base.settings": ["Range", "Settings", "Space", "Value"],
    "core.family": ["Backbone"],
    "families.scratch.base": ["ScratchConfig", "ScratchFamily"],
    "families.scratch.stack": ["BlockConfig", "BlockFamily"],
    "tasks.classify.classifier": ["Classifier"],
    "tasks.forecast.data.series": ["Series"],
    "tasks.forecast.data.spec": ["ForecastSpec"],
    "tasks.forecast.models.local.forecaster": ["Forecaster"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"seqarena.components.{module}"), name)
    raise AttributeError(f"module 'seqarena.extending' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
