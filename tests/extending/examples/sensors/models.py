"""Its baselines."""

import numpy as np

from seqarena.components.core.estimator import Estimator


class Mean(Estimator):
    def train(self, rows):
        self.mean = float(rows["target"].mean())

    def predict(self, instances):
        return [self.mean] * len(instances)


class Linear(Estimator):
    def train(self, rows):
        self.weights = np.linalg.lstsq([[*readings, 1] for readings in rows["readings"]], rows["target"])[0]

    def predict(self, instances):
        return [float(self.weights @ [*instance.readings, 1]) for instance in instances]
