"""The naive classifier: always the commonest label."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from seqarena.components.tasks.classify.classifier import Classifier
from seqarena.components.tasks.classify.schema import Logits

_FILE = "counts.json"


class Majority(Classifier):
    """Scores each label by its share of the training rows."""

    training_text = None

    def fit(self, texts: list[str], labels: list[str]) -> None:
        counts = Counter(labels)
        self.counts = [counts[label] for label in self.spec.labels]
        self.parameters = len(self.counts)

    def decision_function(self, texts: list[str]) -> Logits:
        return np.tile(np.log(np.maximum(self.counts, 0.5)), (len(texts), 1))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(self.counts))

    def load(self, folder: Path) -> None:
        self.counts = json.loads((folder / _FILE).read_text())
        self.parameters = len(self.counts)
