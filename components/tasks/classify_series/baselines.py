"""The baselines of `classify_series`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from seqarena.components.core.estimator import Estimator
from seqarena.components.evaluation.counts import Floats
from seqarena.components.labelling.calibration import fit_temperature
from seqarena.components.sequences.models.dtw import Dtw
from seqarena.components.sequences.models.minirocket import MiniRocket, MiniRocketLearner
from seqarena.components.sequences.schema import Recording

_COUNTS = "counts.json"
_FURTHEST = 20.0  # the log of how many times further than the nearest label any other counts as


class Majority(Estimator[Recording, Floats]):
    """Scores each label by its share of the training sequences."""

    def train(self, rows: pd.DataFrame) -> None:
        self.counts = self.spec.encode(self.task.cases(rows, None).truth).sum(axis=0).tolist()

    def predict(self, instances: Sequence[Recording]) -> list[Floats]:
        return list(np.tile(np.log(np.maximum(self.counts, 0.5)), (len(instances), 1)))

    def save(self, folder: Path) -> None:
        (folder / _COUNTS).write_text(json.dumps(self.counts), encoding="utf-8")

    def load(self, folder: Path) -> None:
        self.counts = json.loads((folder / _COUNTS).read_text(encoding="utf-8"))


class MiniRocketClassifier(MiniRocket):
    def sharpness(self, held_out: Floats, targets: Floats) -> float:
        """Least squares gives no log-probabilities. Scaled to fit the left-out rows, its scores serve as such."""
        known = targets.any(axis=1)
        return 1 / fit_temperature(list(held_out[known]), targets[known].argmax(axis=1))


class MiniRocketClassifierLearner(MiniRocketLearner):
    Model = MiniRocketClassifier


class NearestLabel(Dtw):
    """Scores each label by the distance of its nearest training sequence, so the nearest of all decides."""

    def vote(self, distances: Floats) -> Floats:
        nearest = [distances[:, own].min(axis=1, initial=np.inf) for own in self.targets.T > 0]
        logs = np.log(np.column_stack(nearest) + 1e-9)
        return np.asarray(-np.minimum(logs - logs.min(axis=1, keepdims=True), _FURTHEST))
