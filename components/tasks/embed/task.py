"""The `embed` task. Only imported models serve it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction, Prepared, Task
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.embed.layout import EmbedLayout
from seqarena.components.tasks.embed.schema import Embedding, EmbedParameters, EmbedRequest, EmbedSpec, Passage, Vectors
from seqarena.components.tasks.embed.scorecard import SimilarityScorecard

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.family import Family
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions

_NOT_TRAINED = "Nothing is trained for the task embed. Register a ready model: seqarena import MODEL --task embed."


class Embed(Task[EmbedSpec, Passage, Vectors]):
    """Turns a text into a vector, near those of texts that mean the same."""

    name = "embed"
    layout = EmbedLayout("embed")
    Spec = EmbedSpec
    Request = EmbedRequest
    Response = Embedding
    Parameters = EmbedParameters
    metrics: ClassVar[Mapping[str, Metric]] = {"spearman": Metric(True)}
    imported = "imported:Embedder"
    inputs = "tokens"

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        return [text for pair in zip(frame["text"], frame["text_pair"], strict=True) for text in pair]

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        raise InputError(_NOT_TRAINED)

    def neural(self, family: Family[Any]) -> Learner[Passage, Vectors]:
        raise InputError(_NOT_TRAINED)

    def bind(self, instance: Passage, parameters: EmbedParameters) -> Passage:
        return replace(instance, words=parameters.words)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Passage]:
        """Two instances for each scored pair."""
        rows = held_out[np.isfinite(held_out["score"].to_numpy(dtype=np.float64))]
        if rows["score"].nunique() < 2:
            raise InputError("Vectors are scored by how they rank pairs of texts, so the pairs' scores must differ.")
        return EvaluationSet([Passage(text) for text in self.texts(rows)], list(rows["score"]))

    def postprocess(
        self, instances: Sequence[Passage], outputs: Sequence[Vectors], calibration: Calibration
    ) -> list[Prediction]:
        predictions = []
        for passage, vectors in zip(instances, outputs, strict=True):
            prediction: Prediction = {"vector": vectors.text.tolist()}
            if passage.words:
                prediction["words"] = [
                    {"text": passage.text[start:end], "start": start, "end": end, "vector": vector.tolist()}
                    for start, end, vector in vectors.words
                ]
            predictions.append(prediction)
        return predictions

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Passage]) -> SimilarityScorecard:
        return SimilarityScorecard([prediction["vector"] for prediction in predictions], cases.truth)
