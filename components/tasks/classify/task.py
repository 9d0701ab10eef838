"""The `classify` task."""

from collections import Counter

import pandas as pd

from seqarena.components.core.task import EvaluationSet
from seqarena.components.labelling.report import PredictedLabels
from seqarena.components.labelling.schema import Logits
from seqarena.components.labelling.task import LabellingTask
from seqarena.components.tasks.classify.evaluation import ClassifyEvaluator, ClassifyScorecard
from seqarena.components.tasks.classify.layout import ClassifyLayout
from seqarena.components.tasks.classify.schema import ClassifySpec
from seqarena.components.text.documents import Document, DocumentRequest, describe_documents
from seqarena.components.text.task import TextTask


class Classify(LabellingTask[ClassifySpec, Document], TextTask[ClassifySpec, Document, Logits]):
    """Gives each text, or pair of texts, one of a fixed set of labels."""

    name = "classify"
    layout = ClassifyLayout()
    Spec = ClassifySpec
    Request = DocumentRequest
    Evaluator = ClassifyEvaluator
    Scores = ClassifyScorecard
    drift = (*TextTask.drift, PredictedLabels)
    naive = {"majority": "baselines:Majority"}
    baselines = {"tfidf": "baselines:Tfidf"}
    network = "head:ClassifierHead"
    on_embeddings = True
    imported = "imported:Classifier"

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        return Counter(label for label in frame["label"] if label.strip())

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[ClassifySpec, list[str]]:
        counts = cls.count_labels(train)
        warnings = cls.check_labels(counts)
        return ClassifySpec(labels=tuple(sorted(counts)), **describe_documents(train)), warnings

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Document]:
        return EvaluationSet(self.spec.documents(frame), list(frame["label"]))
