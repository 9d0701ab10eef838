"""The public base class of a classifier that is no network."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqarena.components.core.estimator import Estimator, EstimatorError
from seqarena.components.tasks.classify.schema import ClassifySpec, Logits
from seqarena.components.text.documents import Document

_LEAST_PROBABILITY = 1e-12  # calibration works on logarithms


class Classifier(Estimator[Document, Logits]):
    """A classifier in the style of scikit-learn. Write `fit`, and either `predict_proba` or `decision_function`.

    Their columns follow `self.spec.labels`, which are sorted, as scikit-learn's `classes_` are.
    """

    task_name = "classify"
    spec: ClassifySpec
    training_text: str | None = "It comes from another package, and may hold words of the training texts."

    @abstractmethod
    def fit(self, texts: list[Any], labels: list[str]) -> object:
        """Learn from `texts` and their `labels`, and keep the result in attributes, which are saved."""

    def predict_proba(self, texts: list[Any]) -> ArrayLike:
        """The probability of each label for each of `texts`: [texts, labels]."""
        raise EstimatorError(f"{type(self).__name__} has neither predict_proba nor decision_function.")

    def decision_function(self, texts: list[Any]) -> ArrayLike:
        """Scores on a log scale: [texts, labels]. With two labels it may be [texts], the score of the second."""
        scores = self._checked("predict_proba", self.predict_proba(texts), (len(texts), len(self.spec.labels)))
        if (scores < 0).any():
            raise EstimatorError(f"{type(self).__name__}.predict_proba returned a negative probability.")
        return np.log(np.maximum(scores, _LEAST_PROBABILITY))

    def read(self, document: Document) -> Any:
        """What the other methods get for one `document`: its text, and a pair's second text on a new line."""
        return f"{document.text}\n{document.text_pair}" if self.spec.pairs else document.text

    def train(self, rows: pd.DataFrame) -> None:
        cases, notes = self.spec.learnable(self.task.cases(rows, None))
        self.fit([*map(self.read, cases.instances)], cases.truth)
        self.notes = [*notes, *self.notes]

    def predict(self, instances: Sequence[Document]) -> list[Logits]:
        count, labels = len(instances), len(self.spec.labels)
        shapes = [(count, labels), (count,)] if labels == 2 else [(count, labels)]
        scores = self._checked("decision_function", self.decision_function([*map(self.read, instances)]), *shapes)
        return list(np.column_stack([np.zeros(count), scores]) if scores.ndim == 1 else scores)
