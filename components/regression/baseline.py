"""The naive baseline of regression."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core.estimator import Estimator
from seqarena.components.evaluation.counts import Floats

_FILE = "mean.json"


class Mean(Estimator[Any, Floats]):
    """Predicts the mean of the training targets."""

    parameters = 1

    def train(self, rows: pd.DataFrame) -> None:
        self.mean = float(np.mean(self.task.cases(rows, None).truth))

    def predict(self, instances: Sequence[Any]) -> list[Floats]:
        return list(np.full((len(instances), 1), self.mean))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(self.mean), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.mean = float(json.loads((folder / _FILE).read_text(encoding="utf-8")))
