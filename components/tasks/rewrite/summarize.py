"""The `summarize` task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.hub.choice import Choice, choose_encoder_decoder
from seqarena.components.tasks.rewrite.layout import SummarizeLayout
from seqarena.components.tasks.rewrite.rouge import RougeScorecard
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.tasks.rewrite.task import Rewrite

if TYPE_CHECKING:
    import pandas as pd


class Summarize(Rewrite):
    """Writes a summary of each text."""

    name = "summarize"
    layout = SummarizeLayout("summarize")
    metrics: ClassVar[Mapping[str, Metric]] = dict.fromkeys(("rouge_l", "rouge_1", "rouge_2"), Metric(True))
    naive = {"lead": "baselines:Lead"}
    imported = "imported:Summarizer"
    usual_limit = (0.2, 64)

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu: bool
    ) -> Choice:
        cases = len(self.cases(validation, train, thin=True).instances)
        return choose_encoder_decoder(list(train["text"]), list(train["target"]), cases, seconds=seconds, gpu=gpu)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Source]) -> RougeScorecard:
        return RougeScorecard([prediction["text"] for prediction in predictions], cases)
