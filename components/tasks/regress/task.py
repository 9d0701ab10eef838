"""The `regress` task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from seqarena.components.base.settings import Value
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import fold, split_words
from seqarena.components.evaluation.counts import Floats
from seqarena.components.hub.choice import Choice, choose_sentence_encoder, choose_siamese
from seqarena.components.regression.drift import PredictedValues
from seqarena.components.regression.report import target_findings
from seqarena.components.regression.schema import TargetScale
from seqarena.components.regression.scorecard import RegressionScorecard
from seqarena.components.regression.task import RegressionTask
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.tasks.regress.layout import RegressLayout
from seqarena.components.tasks.regress.schema import RegressSpec
from seqarena.components.text.documents import Document, DocumentRequest, describe_documents, pair_changes
from seqarena.components.text.task import TextTask

_SAMPLE_ROWS = 2000
_SIMILARITY = 0.3  # the least correlation with the overlap of words that marks a target as a similarity
_SHORT_WORDS = 250  # in a pair whose texts each fit one window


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
    on_embeddings = True

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [cls.texts(frame), ["" if pd.isna(value) else str(value) for value in frame["label"]]]

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[RegressSpec, list[str]]:
        scale, overlap = TargetScale.of(train["label"]), _overlap_correlation(train) if "text_pair" in train else 0.0
        return RegressSpec(scale=scale, overlap_correlation=overlap, **describe_documents(train)), []

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice | None:
        """A sentence encoder for short pairs whose score is a similarity, unless a cross-encoder would do better."""
        if self._is_similarity and (choice := choose_siamese(self.texts(train), seconds=seconds, gpu=gpu_memory > 0)):
            return _as_siamese(choice)
        return super().default_pretrained(train, validation, seconds, gpu_memory=gpu_memory)

    def default_probe(
        self,
        probe: Mapping[str, Value],
        rows: pd.DataFrame,
        predicted: int,
        seconds: float | None,
        *,
        gpu: bool,
        quickest: bool,
    ) -> Choice | None:
        if self._is_similarity and "frozen" in probe:
            return _as_siamese(
                choose_sentence_encoder(self.texts(rows), predicted, 0, seconds=seconds, gpu=gpu, quickest=quickest)
            )
        return super().default_probe(probe, rows, predicted, seconds, gpu=gpu, quickest=quickest)

    @property
    def _is_similarity(self) -> bool:
        return abs(self.spec.overlap_correlation) >= _SIMILARITY and self.spec.lengths.p95 <= _SHORT_WORDS

    def findings(self, rows: pd.DataFrame) -> dict[str, Any]:
        return target_findings(rows["label"])

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Document]:
        return EvaluationSet(self.spec.documents(frame), frame["label"].tolist())

    def lengths(self, instances: Sequence[Document]) -> list[int]:
        return [document.words for document in instances]


def _as_siamese(choice: Choice) -> Choice:
    if choice.settings is None:
        return choice
    return replace(choice, settings={**choice.settings, "pair_encoding": "siamese"})


def _overlap_correlation(train: pd.DataFrame) -> float:
    rows, shares = train.iloc[:: len(train) // _SAMPLE_ROWS + 1], []
    for pair in zip(rows["text"], rows["text_pair"], strict=True):
        first, second = (set(split_words(fold(text))) for text in pair)
        shares.append(len(first & second) / max(len(first | second), 1))
    return round(RegressionScorecard(shares, rows["label"]).metrics["spearman"], 3)
