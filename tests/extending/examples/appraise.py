"""The `appraise` task: a number for each text, such as a rating or a price."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.responses import Response
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Model, Prediction
from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.reading.layouts.labelled import LabelledLayout
from seqarena.components.text.schema import TextRequest
from seqarena.components.text.task import Lengths, TextSpec, TextTask


class AppraiseSpec(TextSpec):
    mean: float
    scale: float


class Estimate(Response):
    value: float


class Appraise(TextTask[AppraiseSpec, str, float]):
    name = "appraise"
    layout = LabelledLayout()
    Spec = AppraiseSpec
    Request = TextRequest
    Response = Estimate
    metrics = {"rmse": Metric(False), "mae": Metric(False)}
    naive = {"mean": "appraise:Mean"}

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[AppraiseSpec, list[str]]:
        numbers, lengths = _numbers(train), Lengths.of(cls.texts(train))
        return AppraiseSpec(rows=len(train), lengths=lengths, mean=numbers.mean(), scale=numbers.std() or 1.0), []

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[str]:
        return EvaluationSet(self.texts(frame), _numbers(frame))

    def neural(self, family: Any) -> Learner[str, float]:
        from seqarena.components.text.neural import NeuralLearner

        return NeuralLearner(self, family, _head())

    def postprocess(
        self, instances: Sequence[str], outputs: Sequence[float], calibration: Calibration
    ) -> list[Prediction]:
        return [{"value": output} for output in outputs]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[str]) -> "Errors":
        return Errors(predictions, cases)


def _numbers(frame: pd.DataFrame) -> Floats:
    if "text_pair" in frame:
        raise InputError("The task appraise reads one text, and the data has pairs. Choose one with --text-column.")
    numbers = pd.to_numeric(frame["label"], errors="coerce").to_numpy(float)
    for line, label, number in zip(frame["line"], frame["label"], numbers, strict=True):
        if not math.isfinite(number):
            raise InputError(f"The target of line {line}, {label!r}, is not a number.")
    return numbers


class Errors(CountScorecard):
    losses = ("rmse", "mae")

    def __init__(self, predictions: Sequence[Prediction], cases: EvaluationSet[str]) -> None:
        errors = np.array([prediction["value"] for prediction in predictions]) - cases.truth
        super().__init__(np.column_stack([np.ones_like(errors), errors**2, np.abs(errors)]))
        self.texts = cases.instances

    def measure(self, totals: Floats) -> dict[str, Floats]:
        count, squared, absolute = np.moveaxis(totals, -1, 0)
        return {"rmse": np.sqrt(ratio(squared, count)), "mae": ratio(absolute, count)}

    def details(self) -> dict[str, Any]:
        return {"by_length": self.by_length(list(map(count_words, self.texts)), "rmse")}


class Constant(Model[str, float]):
    def __init__(self, value: float) -> None:
        self.value = value

    def predict(self, instances: Sequence[str]) -> list[float]:
        return [self.value] * len(instances)

    def save(self, folder: Path) -> None:
        (folder / "value.json").write_text(json.dumps(self.value))


class Mean(Learner[str, float]):
    kind = "naive"

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[str] | None, config: Any, fit_context: Any
    ) -> Constant:
        return Constant(float(_numbers(train).mean()))

    def load(self, folder: Path, config: Any) -> Constant:
        return Constant(json.loads((folder / "value.json").read_text()))


def _head() -> Any:
    """The head for every neural family. It is made here so that importing the task does not import torch."""
    import torch
    from torch import Tensor, nn

    from seqarena.components.core.family import TokenEncoder
    from seqarena.components.text import network
    from seqarena.components.text.examples import Example
    from seqarena.components.text.windows import cover
    from seqarena.components.training.batches import Batch

    class Head(network.Head[str, float]):
        """The mean state of all of a text's windows, mapped to the standardised number."""

        def __init__(self, spec: AppraiseSpec, encoder: TokenEncoder, config: network.HeadConfig) -> None:
            super().__init__(spec, encoder, config)
            self.output = nn.Sequential(nn.Dropout(config.head_dropout), nn.Linear(encoder.width, 1))

        def examples(self, instances: Sequence[str]) -> list[Example]:
            return [self._read(text) for text in instances]

        def labelled(self, cases: EvaluationSet[str]) -> list[Example]:
            targets = ((cases.truth - self.spec.mean) / self.spec.scale).astype(np.float32)[:, None]
            return [self._read(text, targets=target) for text, target in zip(cases.instances, targets, strict=True)]

        def features(self, encoder: TokenEncoder, states: Tensor, batch: Batch) -> Tensor:
            pooled = states.masked_fill(~batch["mask"][..., None], 0).sum(1) / batch["mask"].sum(1, keepdim=True)
            windows = batch["first_window"][:, None] + torch.arange(batch["items"].shape[1], device=states.device)
            return pooled[windows * batch["items"]]

        def forward(self, features: Tensor, batch: Batch) -> Tensor:
            windows = batch["items"][..., None]
            return self.output((features * windows).sum(1) / windows.sum(1))

        def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
            return (scores - batch["targets"]).square().sum(), torch.ones_like(scores).sum()

        def decode(self, scores: Tensor, batch: Batch) -> list[float]:
            return (scores[:, 0].double() * self.spec.scale + self.spec.mean).tolist()

        def _read(self, text: str, **arrays: Any) -> Example:
            ids = self.tokenizer.encode(text, add_special_tokens=False).ids
            spans = cover(len(ids), self.template.room, overlap=0)
            return Example([self.template.fill(ids[span.start : span.stop]) for span in spans], len(spans), arrays)

    return Head
