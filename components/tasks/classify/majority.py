"""The naive classifier: always the commonest label."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import EvaluationSet, Learner, Model
from seqarena.components.tasks.classify.schema import Document, Logits

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.tasks.classify.task import Classify
    from seqarena.components.training.context import FitContext

_FILE = "counts.json"


class MajorityModel(Model[Document, Logits]):
    """Scores each label by its share of the training rows."""

    def __init__(self, counts: list[int]) -> None:
        self.counts = counts
        self.parameters = len(counts)

    def predict(self, instances: Sequence[Document]) -> list[Logits]:
        return [np.log(np.maximum(self.counts, 0.5))] * len(instances)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(self.counts))


class Majority(Learner[Document, Logits]):
    kind = "naive"

    def __init__(self, task: Classify) -> None:
        self.task = task

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Document] | None, config: Settings, fit_context: FitContext
    ) -> MajorityModel:
        counts = self.task.count_labels(train)
        return MajorityModel([counts[label] for label in self.task.spec.labels])

    def load(self, folder: Path, config: Settings) -> MajorityModel:
        return MajorityModel(json.loads((folder / _FILE).read_text()))
