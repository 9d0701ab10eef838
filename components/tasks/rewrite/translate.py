"""The `translate` task."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.rewrite.bleu import BleuScorecard
from seqarena.components.tasks.rewrite.layout import TranslateLayout
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.tasks.rewrite.task import Rewrite


class Translate(Rewrite):
    """Translates each text into another language."""

    name = "translate"
    layout = TranslateLayout("translate")
    metrics: ClassVar[Mapping[str, Metric]] = {"bleu": Metric(True), "chrf": Metric(True)}
    naive = {"copy": "baselines:Copy"}
    imported = "imported:Translator"
    usual_limit = (2.5, 16)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Source]) -> BleuScorecard:
        return BleuScorecard([prediction["text"] for prediction in predictions], cases, self.spec.bleu_tokenizer)
