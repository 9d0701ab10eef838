"""The `regress` task."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.counts import Floats
from seqarena.components.regression.drift import PredictedValues
from seqarena.components.regression.report import target_findings
from seqarena.components.regression.schema import TargetScale
from seqarena.components.regression.task import RegressionTask
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.tasks.regress.layout import RegressLayout
from seqarena.components.tasks.regress.schema import RegressSpec
from seqarena.components.text.documents import Document, DocumentRequest, describe_documents, pair_changes
from seqarena.components.text.task import TextTask


class RegressEvaluator(RowEvaluator):
    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        yield from pair_changes(new, old)


class Regress(RegressionTask[RegressSpec, Document], TextTask[RegressSpec, Document, Floats]):
    """Gives each text, or pair of texts, a number."""

    name = "regress"
    layout = RegressLayout()
    Spec = RegressSpec
    Request = DocumentRequest
    Evaluator = RegressEvaluator
    drift = (*TextTask.drift, PredictedValues)
    sides = ("text", "score")
    naive = {"mean": "baselines:Mean"}
    baselines = {"tfidf": "baselines:Tfidf"}
    network = "head:RegressHead"

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [cls.texts(frame), ["" if pd.isna(value) else str(value) for value in frame["label"]]]

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[RegressSpec, list[str]]:
        return RegressSpec(scale=TargetScale.of(train["label"]), **describe_documents(train)), []

    def findings(self, rows: pd.DataFrame) -> dict[str, Any]:
        return target_findings(rows["label"])

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Document]:
        return EvaluationSet(self.spec.documents(frame), frame["label"].tolist())

    def lengths(self, instances: Sequence[Document]) -> list[int]:
        return [document.words for document in instances]
