"""ROUGE in any script, and whether two models can be compared."""

import re
from collections.abc import Iterator, Mapping, Sequence

from seqarena.components.base.errors import InputError
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import UNSPACED, fold, letters
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.text.drift.texts import words_of
from seqarena.components.text.scorecard import TextScorecard
from seqarena.components.writing.evaluation import samples

_ROUGE_KINDS = ["rougeL", "rouge1", "rouge2"]  # in the order of the task's metrics
_SIDES = ("text", "target")
_ROWS, _CHARACTERS = 2000, 1000  # the rows sampled per version, and the characters read per row
_LEAST_SHARED = 0.25  # the commonest words of a language alone make up more of any text in it
_MARGIN = 0.2


class _RougeTokenizer:
    """A tokenizer for any script. That of `rouge_score` drops all but a-z and 0-9; the two agree on ASCII."""

    def __init__(self) -> None:
        self.pattern = re.compile(rf"{letters()}|[{UNSPACED}]")

    def tokenize(self, text: str) -> list[str]:
        return self.pattern.findall(fold(text).replace("_", " "))


def rouge_scorecard(
    metrics: Mapping[str, Metric], predictions: Sequence[Prediction], cases: EvaluationSet[Source]
) -> TextScorecard:
    """The mean over outputs of the F-measure against the best reference, without stemming."""
    from rouge_score.rouge_scorer import RougeScorer

    outputs = [prediction["text"] for prediction in predictions]
    scores = map(RougeScorer(_ROUGE_KINDS, tokenizer=_RougeTokenizer()).score_multi, cases.truth, outputs)
    counts = [[1, *(100 * score[kind].fmeasure for kind in _ROUGE_KINDS)] for score in scores]
    return TextScorecard(metrics, counts, samples(outputs, cases), [one.text for one in cases.instances])


class RewriteEvaluator(RowEvaluator):
    """Checks by shared words that two models have the same languages, since parallel text does not name them."""

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        try:
            (sources, targets), (old_sources, old_targets) = _words(challenger), _words(champion)
        except InputError:  # the comparison then needs --data, which has the same direction for both
            return
        straight = _shared(sources, old_sources), _shared(targets, old_targets)
        if _shared(sources, old_targets) + _shared(targets, old_sources) > sum(straight) + _MARGIN:
            yield "its sources and targets are the other way round"
        for side, share in zip(("sources", "targets"), straight, strict=True):
            if share < _LEAST_SHARED:
                yield f"its {side} seem to be in another language, as the two share only {share:.0%} of their words"


def _words(model: TrainedModel) -> list[list[str]]:
    rows = model.part("train")
    rows = rows.sample(min(len(rows), _ROWS), random_state=0)
    return [[word for text in rows[side] for word in words_of(text[:_CHARACTERS])] for side in _SIDES]


def _shared(one: list[str], other: list[str]) -> float:
    """The share of one text's words that the other has too. The higher of the two counts, as one may be short."""
    common = set(one) & set(other)
    return max(sum(word in common for word in words) / len(words) if words else 1.0 for words in (one, other))
