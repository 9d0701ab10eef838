"""The `embed` task. Only imported models serve it."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Calibration, EvaluationSet, Prediction
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.embed.layout import EmbedLayout
from seqarena.components.tasks.embed.schema import Embedding, EmbedParameters, EmbedRequest, EmbedSpec, Passage, Vectors
from seqarena.components.tasks.embed.scorecard import SimilarityScorecard
from seqarena.components.text.task import TokenTask

_NOT_TRAINED = "Nothing is trained for the task embed. Register a ready model: seqarena import MODEL --task embed."


class Embed(TokenTask[EmbedSpec, Passage, Vectors]):
    """Turns a text into a vector, near those of texts that mean the same."""

    name = "embed"
    layout = EmbedLayout()
    Spec = EmbedSpec
    Request = EmbedRequest
    Response = Embedding
    Parameters = EmbedParameters
    metrics = {"spearman": Metric(True)}
    imported = "imported:Embedder"

    @classmethod
    def prepare(cls, *data: object, **files: object) -> NoReturn:
        raise InputError(_NOT_TRAINED)

    def neural(self, family: object) -> NoReturn:
        raise InputError(_NOT_TRAINED)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Passage]:
        """Two instances for each scored pair."""
        rows = held_out[np.isfinite(held_out["score"].to_numpy(dtype=np.float64))]
        if rows["score"].nunique() < 2:
            raise InputError("Vectors are scored by how they rank pairs of texts, so the pairs' scores must differ.")
        pairs = zip(rows["text"], rows["text_pair"], strict=True)
        return EvaluationSet([Passage(text) for pair in pairs for text in pair], list(rows["score"]))

    def postprocess(
        self, instances: Sequence[Passage], outputs: Sequence[Vectors], calibration: Calibration
    ) -> list[Prediction]:
        predictions = []
        for passage, vectors in zip(instances, outputs, strict=True):
            prediction: Prediction = {"vector": vectors.text.tolist()}
            if passage.parameters.words:
                prediction["words"] = [
                    {"text": passage.text[start:end], "start": start, "end": end, "vector": vector.tolist()}
                    for start, end, vector in vectors.words
                ]
            predictions.append(prediction)
        return predictions

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Passage]) -> SimilarityScorecard:
        return SimilarityScorecard([prediction["vector"] for prediction in predictions], cases.truth)
