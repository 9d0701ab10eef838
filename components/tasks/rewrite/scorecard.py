"""The base class of the BLEU and ROUGE scorecards."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import CountScorecard
from seqarena.components.tasks.rewrite.schema import Source

_SAMPLES, _SAMPLE_CHARACTERS = 8, 600


class RewriteScorecard(CountScorecard):
    """One row of counts for each output. The report gets the main metric by source length, and a few samples."""

    def __init__(self, counts: ArrayLike, outputs: Sequence[str], cases: EvaluationSet[Source]) -> None:
        super().__init__(counts)
        self.outputs, self.cases = outputs, cases

    def details(self) -> dict[str, Any]:
        sources = [source.text for source in self.cases.instances]
        shown = range(0, self.size, max(self.size // _SAMPLES, 1))[:_SAMPLES]
        return {
            "by_length": self.by_length([count_words(text) for text in sources], next(iter(self.metrics))),
            "samples": [
                {"source": _cut(sources[i]), "output": _cut(self.outputs[i]), "reference": _cut(self.cases.truth[i][0])}
                for i in shown
            ],
        }


def _cut(text: str) -> str:
    return text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "…"
