"""The baselines: the commonest labels, and a linear SVM for each label on TF-IDF vectors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.evaluation.counts import Floats
from seqarena.components.tasks.multilabel.schema import Indicators
from seqarena.components.text.baseline import JsonEstimator
from seqarena.components.text.documents import Document
from seqarena.components.text.ngrams import Sparse
from seqarena.components.text.tfidf import SVM_SPACE, SvmConfig, TfidfModel, one_against_rest


class Majority(JsonEstimator[Document, Floats]):
    """Scores each label by its share of the training rows. The thresholds then give every text the commonest."""

    file = "logits.json"

    def train(self, rows: pd.DataFrame) -> None:
        self.set_state(self.spec.prior_logits.tolist())

    def predict(self, instances: Sequence[Document]) -> list[Floats]:
        return list(np.tile(self.state, (len(instances), 1)))


class Tfidf(TfidfModel):
    """One linear SVM for each label."""

    Config = SvmConfig
    defaults = {"c": 0.2}
    space = SVM_SPACE

    @property
    def outputs(self) -> int:
        return len(self.spec.labels)

    def train(self, rows: pd.DataFrame) -> None:
        cases = self.task.cases(rows, None)
        self.fit_in_time(cases.instances, self.spec.targets(cases.truth))

    def predict(self, instances: Sequence[Document]) -> list[Floats]:
        return list(self.linear_scores(instances).astype(np.float64))

    def solve(self, vectors: Sparse, targets: Indicators) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        weight, bias = np.zeros((vectors.shape[1], self.outputs), np.float32), np.zeros(self.outputs, np.float32)
        for label, positive in enumerate(targets.T):
            weight[:, label], bias[label] = one_against_rest(vectors, positive, self.config)
        return weight, bias
