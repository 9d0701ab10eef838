"""The baseline classifiers: the commonest label, and a linear SVM on TF-IDF vectors of words and characters."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from seqarena.components.tasks.classify.classifier import Classifier
from seqarena.components.tasks.classify.schema import Logits
from seqarena.components.text.baseline import JsonEstimator
from seqarena.components.text.documents import Document
from seqarena.components.text.ngrams import Sparse
from seqarena.components.text.tfidf import SVM_SPACE, SvmConfig, TfidfModel, one_against_rest


class Majority(Classifier, JsonEstimator[Document, Logits]):
    """Scores each label by its share of the training rows."""

    file = "counts.json"
    training_text = None

    def fit(self, texts: list[str], labels: list[str]) -> None:
        counts = Counter(labels)
        self.set_state([counts[label] for label in self.spec.labels])

    def decision_function(self, texts: list[str]) -> Logits:
        return np.tile(np.log(np.maximum(self.state, 0.5)), (len(texts), 1))


class Tfidf(TfidfModel, Classifier):
    """One linear SVM for each label against the rest."""

    Config = SvmConfig
    space = SVM_SPACE

    @property
    def outputs(self) -> int:
        return len(self.spec.labels)

    def read(self, document: Document) -> Document:
        return document  # the two texts of a pair have features of their own

    def fit(self, texts: list[Document], labels: list[str]) -> None:
        self.fit_in_time(texts, self.spec.targets(labels))

    def decision_function(self, texts: list[Document]) -> NDArray[np.float32]:
        return self.linear_scores(texts)

    def solve(self, vectors: Sparse, targets: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        labels = self.outputs
        weight, bias = np.zeros((vectors.shape[1], labels), np.float32), np.zeros(labels, np.float32)
        for label in range(1 if labels == 2 else labels):
            weight[:, label], bias[label] = one_against_rest(vectors, targets == label, self.config)
        if labels == 2:
            weight[:, 1], bias[1] = -weight[:, 0], -bias[0]
        return weight, bias
