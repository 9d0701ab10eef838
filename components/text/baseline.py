"""The base of the baselines whose whole state is one JSON value."""

import json
from pathlib import Path
from typing import Any, ClassVar

from seqarena.components.core.estimator import Estimator
from seqarena.components.core.task import InstanceT, OutputT


class JsonEstimator(Estimator[InstanceT, OutputT]):
    """An estimator whose state is one JSON value. Both training and loading end by calling `set_state`."""

    file: ClassVar[str]

    def set_state(self, state: Any) -> None:
        """Keep the JSON `state`, and derive from it whatever else predicting needs."""
        self.state, self.parameters = state, len(state)

    def save(self, folder: Path) -> None:
        (folder / self.file).write_text(json.dumps(self.state, ensure_ascii=False), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.set_state(json.loads((folder / self.file).read_text(encoding="utf-8")))
