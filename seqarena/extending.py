"""What another package needs to add a forecaster, a classifier or a neural family. docs/extending.md shows their use.

These names are public. Those of `catalog.PUBLIC` load on first use, so that only the ones for networks import torch.
"""

from typing import TYPE_CHECKING, Any

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core import catalog

if TYPE_CHECKING:
    from seqarena.components.core.family import Backbone as Backbone
    from seqarena.components.families.scratch.base import ScratchConfig as ScratchConfig
    from seqarena.components.families.scratch.base import ScratchFamily as ScratchFamily
    from seqarena.components.families.scratch.stack import BlockConfig as BlockConfig
    from seqarena.components.families.scratch.stack import BlockFamily as BlockFamily

    # Only the catalog imports a task, so a type checker does not see into these.
    Classifier: Any
    Forecaster: Any
    ForecastSpec: Any
    Series: Any

__all__ = ["Range", "Settings", "SkippedError", "Space", "Value"]
__all__ += catalog.PUBLIC


def __getattr__(name: str) -> Any:
    if name not in catalog.PUBLIC:
        raise AttributeError(f"module 'seqarena.extending' has no attribute '{name}'")
    return catalog.public_class(name)


def __dir__() -> list[str]:
    return __all__
