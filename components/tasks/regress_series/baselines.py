"""The baselines of `regress_series`."""

import numpy as np
from pydantic import Field

from seqarena.components.evaluation.counts import Floats
from seqarena.components.regression.baseline import Mean as Mean
from seqarena.components.sequences.models.dtw import Dtw, DtwConfig
from seqarena.components.sequences.models.minirocket import MiniRocketLearner as MiniRocketLearner


class NeighboursConfig(DtwConfig):
    neighbours: int = Field(3, ge=1)


class NearestValues(Dtw):
    """Averages the targets of the nearest training sequences, weighted by the inverse of their distances."""

    Config = NeighboursConfig
    space = {**Dtw.space, "neighbours": [1, 3, 5, 9]}

    def vote(self, distances: Floats) -> Floats:
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.config.neighbours]
        weights = 1 / (np.take_along_axis(distances, nearest, axis=1) + 1e-9)
        return np.asarray(np.average(self.targets[nearest, 0], axis=1, weights=weights)[:, None])
