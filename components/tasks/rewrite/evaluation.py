"""BLEU and chrF as sacreBLEU computes them, ROUGE in any script, and whether two models can be compared."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import UNSPACED, count_words, fold, letters
from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.tasks.rewrite.schema import BleuTokenizer, Source
from seqarena.components.text.drift.texts import words_of
from seqarena.components.text.scorecard import TextScorecard, sample_indices

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SAMPLED_TEXTS = 2000
_SAMPLE_CHARACTERS = 600
_ROUGE_KINDS = ["rougeL", "rouge1", "rouge2"]  # in the order of the task's metrics
_SIDES = ("text", "target")
_ROWS, _CHARACTERS = 2000, 1000  # the rows sampled per version, and the characters read per row
_LEAST_SHARED = 0.25  # the commonest words of a language alone make up more of any text in it
_MARGIN = 0.2


def choose_tokenizer(targets: Sequence[str]) -> BleuTokenizer:
    """`zh` for Chinese, `char` for other scripts without spaces, and otherwise the standard `13a`."""
    text = " ".join(targets[:: len(targets) // _SAMPLED_TEXTS + 1])
    unspaced = len(_UNSPACED.findall(text))
    if unspaced <= 0.3 * count_words(text):
        return "13a"
    return "zh" if len(_HAN.findall(text)) > 0.9 * unspaced else "char"


class BleuScorecard(TextScorecard):
    """Case-sensitive BLEU and chrF of the final output text, against every reference."""

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        predictions: Sequence[Prediction],
        cases: EvaluationSet[Source],
        tokenizer: BleuTokenizer | None,
    ) -> None:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        tokenizer = tokenizer or choose_tokenizer([references[0] for references in cases.truth])
        self.scorers: dict[str, Any] = {"bleu": BLEU(tokenize=tokenizer, force=True), "chrf": CHRF()}
        outputs = [prediction["text"] for prediction in predictions]
        streams = list(zip_longest(*cases.truth))  # the n-th reference of every case, or None
        # These two private methods are what sacreBLEU's own significance tests call; it has no public way in.
        blocks = [np.array(scorer._extract_corpus_statistics(outputs, streams)) for scorer in self.scorers.values()]
        self.boundary = blocks[0].shape[1]
        super().__init__(metrics, np.hstack(blocks), _samples(outputs, cases), [one.text for one in cases.instances])

    def measure(self, totals: Floats) -> dict[str, Floats]:
        blocks = np.split(totals, [self.boundary], axis=-1)
        return {name: _scores(self.scorers[name], block) for name, block in zip(self.scorers, blocks, strict=True)}

    def details(self) -> dict[str, Any]:
        return {**super().details(), "signature": self.scorers["bleu"].get_signature().format()}


def _scores(scorer: Any, totals: Floats) -> Floats:
    rows = totals.reshape(-1, totals.shape[-1]).round().astype(np.int64).tolist()
    return np.array([scorer._compute_score_from_stats(row).score for row in rows]).reshape(totals.shape[:-1])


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
    return TextScorecard(metrics, counts, _samples(outputs, cases), [one.text for one in cases.instances])


def _samples(outputs: Sequence[str], cases: EvaluationSet[Source]) -> list[dict[str, str]]:
    return [
        {"source": _cut(cases.instances[i].text), "output": _cut(outputs[i]), "reference": _cut(cases.truth[i][0])}
        for i in sample_indices(len(outputs))
    ]


def _cut(text: str) -> str:
    return text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "…"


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
