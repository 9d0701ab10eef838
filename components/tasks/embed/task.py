"""The `embed` task. Only imported models serve it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction, Prepared, Task
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.embed.scorecard import SimilarityScorecard
from seqarena.components.text import requests

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.family import Family
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions

_NOT_TRAINED = "Nothing is trained for the task embed. Register a ready model: seqarena import MODEL --task embed."

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
"""The pooling modes, under their sentence-transformers names."""


class EmbedSpec(Settings):
    """How the states of a text's tokens become one vector."""

    pooling: tuple[Pooling, ...] = ("mean",)
    """If there are several modes, their vectors are concatenated."""
    normalize: bool = False
    lowercase: bool = False
    max_length: int | None = None
    """The most tokens in one window, if the model was trained on fewer than it can take."""


class EmbedParameters(Settings):
    words: bool = False
    """Also give a vector for each word, in its context."""


@dataclass(frozen=True)
class Passage:
    text: str
    words: bool = False


@dataclass(frozen=True)
class Vectors:
    """The vector of a text, and a (start, end, vector) for each of its words. `end` is exclusive."""

    text: NDArray[np.float32]
    words: Sequence[tuple[int, int, NDArray[np.float32]]] = ()


class Embed(Task[EmbedSpec, Passage, Vectors]):
    """Turns a text into a vector, near those of texts that mean the same."""

    name = "embed"
    layout = "embed"
    Spec = EmbedSpec
    Parameters = EmbedParameters
    metrics: ClassVar[Mapping[str, Metric]] = {"spearman": Metric(True)}
    naive = ()
    baselines = ()
    inputs = "tokens"

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        return [text for pair in zip(frame["text"], frame["text_pair"], strict=True) for text in pair]

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        raise InputError(_NOT_TRAINED)

    def baseline(self, name: str) -> Learner[Passage, Vectors]:
        raise InputError(_NOT_TRAINED)

    def neural(self, family: Family[Any]) -> Learner[Passage, Vectors]:
        raise InputError(_NOT_TRAINED)

    def parse(self, instance: object) -> Passage:
        return instance if isinstance(instance, Passage) else Passage(requests.text_of(instance))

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
