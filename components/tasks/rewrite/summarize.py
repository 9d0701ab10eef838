"""The `summarize` task."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from seqarena.components.core.task import EvaluationSet, Learner, Prediction
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.rewrite.baselines import Lead
from seqarena.components.tasks.rewrite.rouge import RougeScorecard
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.tasks.rewrite.task import Rewrite


class Summarize(Rewrite):
    """Writes a summary of each text."""

    name = "summarize"
    layout = "summarize"
    metrics: ClassVar[Mapping[str, Metric]] = dict.fromkeys(("rouge_l", "rouge_1", "rouge_2"), Metric(True))
    naive = ("lead",)
    adds_pretrained = True
    usual_limit = (0.2, 64)

    def baseline(self, name: str) -> Learner[Source, str]:
        return Lead()

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Source]) -> RougeScorecard:
        return RougeScorecard([prediction["text"] for prediction in predictions], cases)
