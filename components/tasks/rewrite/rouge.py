"""ROUGE in any script."""

import re
from collections.abc import Sequence

from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import UNSPACED, fold, letters
from seqarena.components.evaluation.counts import Floats, ratio
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.tasks.rewrite.scorecard import RewriteScorecard

_KINDS = {"rouge_l": "rougeL", "rouge_1": "rouge1", "rouge_2": "rouge2"}


class _Words:
    """A tokenizer for any script. That of `rouge_score` drops all but a-z and 0-9; the two agree on ASCII."""

    def __init__(self) -> None:
        self.pattern = re.compile(rf"{letters()}|[{UNSPACED}]")

    def tokenize(self, text: str) -> list[str]:
        return self.pattern.findall(fold(text).replace("_", " "))


class RougeScorecard(RewriteScorecard):
    """The mean over outputs of the F-measure against the best reference, without stemming."""

    def __init__(self, outputs: Sequence[str], cases: EvaluationSet[Source]) -> None:
        from rouge_score.rouge_scorer import RougeScorer

        scorer = RougeScorer(list(_KINDS.values()), tokenizer=_Words())
        scores = map(scorer.score_multi, cases.truth, outputs)
        counts = [[*(score[kind].fmeasure for kind in _KINDS.values()), 1] for score in scores]
        super().__init__(counts, outputs, cases)

    def measure(self, totals: Floats) -> dict[str, Floats]:
        return {name: 100 * ratio(totals[..., i], totals[..., -1]) for i, name in enumerate(_KINDS)}
