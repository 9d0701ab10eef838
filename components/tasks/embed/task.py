"""The `embed` task. Only imported models serve it."""

from collections.abc import Sequence
from typing import NoReturn

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.embed.evaluation import SimilarityScorecard
from seqarena.components.tasks.embed.layout import EmbedLayout
from seqarena.components.tasks.embed.schema import Embedding, EmbedParameters, EmbedRequest, EmbedSpec, Passage
from seqarena.components.text.task import TokenTask

_NOT_TRAINED = "Nothing is trained for the task embed. Register a ready model: seqarena import MODEL --task embed."


class Embed(TokenTask[EmbedSpec, Passage, Prediction]):
    """Turns a text into a vector, near those of texts that mean the same."""

    name = "embed"
    layout = EmbedLayout()
    Spec = EmbedSpec
    Request = EmbedRequest
    Response = Embedding
    Parameters = EmbedParameters
    embeds = True
    metrics = {"spearman": Metric(True)}
    imported = "imported:Embedder"

    @classmethod
    def prepare(cls, *data: object, **files: object) -> NoReturn:
        raise InputError(_NOT_TRAINED)

    def neural(self, family: object) -> NoReturn:
        raise InputError(_NOT_TRAINED)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Passage]:
        """Two instances for each scored pair."""
        if held_out["score"].nunique() < 2:
            raise InputError("Vectors are scored by how they rank pairs of texts, so the pairs' scores must differ.")
        pairs = zip(held_out["text"], held_out["text_pair"], strict=True)
        return EvaluationSet([Passage(text) for pair in pairs for text in pair], list(held_out["score"]))

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Passage]) -> SimilarityScorecard:
        return SimilarityScorecard([prediction["vector"] for prediction in predictions], cases.truth)
