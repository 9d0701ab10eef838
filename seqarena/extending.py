"""What another package needs to add a family. These names are public; docs/extending.md shows their use.

Importing this imports torch, so `seqarena` itself never does.
"""

from seqarena.components.base.settings import Range, Space, Value
from seqarena.components.core.family import Backbone
from seqarena.components.families.scratch.base import ScratchConfig, ScratchFamily
from seqarena.components.families.scratch.stack import BlockConfig, BlockFamily

__all__ = ["Backbone", "BlockConfig", "BlockFamily", "Range", "ScratchConfig", "ScratchFamily", "Space", "Value"]
