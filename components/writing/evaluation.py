"""BLEU and chrF as sacreBLEU computes them, and exact matches, against every reference."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import UNSPACED, count_words
from seqarena.components.evaluation.counts import Floats, ratio
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.text.schema import BleuTokenizer
from seqarena.components.text.scorecard import TextScorecard, sample_indices

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SAMPLED_TEXTS = 2000
_SAMPLE_CHARACTERS = 600


def choose_tokenizer(targets: Sequence[str]) -> BleuTokenizer:
    """`zh` for Chinese, `char` for other scripts without spaces, and otherwise the standard `13a`."""
    text = " ".join(targets[:: len(targets) // _SAMPLED_TEXTS + 1])
    unspaced = len(_UNSPACED.findall(text))
    if unspaced <= 0.3 * count_words(text):
        return "13a"
    return "zh" if len(_HAN.findall(text)) > 0.9 * unspaced else "char"


class BleuScorecard(TextScorecard):
    """Those of `bleu`, `chrf` and `exact_match` that are in `metrics`. All are case-sensitive.

    Each instance of the cases has a `text`, and the truth is its references.
    """

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        predictions: Sequence[Prediction],
        cases: EvaluationSet[Any],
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
        self.boundaries = np.cumsum([block.shape[1] for block in blocks])
        matches = np.array([[1, _matches(*case)] for case in zip(outputs, cases.truth, strict=True)])
        texts = [one.text for one in cases.instances]
        super().__init__(metrics, np.hstack([*blocks, matches]), samples(outputs, cases), texts)

    def measure(self, totals: Floats) -> dict[str, Floats]:
        bleu, chrf, matches = np.split(totals, self.boundaries, axis=-1)
        scores = {
            "bleu": _scores(self.scorers["bleu"], bleu),
            "chrf": _scores(self.scorers["chrf"], chrf),
            "exact_match": ratio(matches[..., 1], matches[..., 0]),
        }
        return {name: scores[name] for name in self.names}

    def details(self) -> dict[str, Any]:
        return {**super().details(), "signature": self.scorers["bleu"].get_signature().format()}


class BleuReport(Report):
    """Gives sacreBLEU's signature, if the task has one, above the sample outputs."""

    def sections(self) -> Iterator[Section]:
        if signature := self.winner_details.get("signature"):
            yield Section(text=f"sacreBLEU's signature: {signature}")
        yield from super().sections()


def samples(outputs: Sequence[str], cases: EvaluationSet[Any]) -> list[dict[str, str]]:
    """A few outputs beside their sources and first references, for the report."""
    return [
        {"source": _cut(cases.instances[i].text), "output": _cut(outputs[i]), "reference": _cut(cases.truth[i][0])}
        for i in sample_indices(len(outputs))
    ]


def _matches(output: str, references: Sequence[str]) -> bool:
    return output.split() in map(str.split, references)


def _scores(scorer: Any, totals: Floats) -> Floats:
    rows = totals.reshape(-1, totals.shape[-1]).round().astype(np.int64).tolist()
    return np.array([scorer._compute_score_from_stats(row).score for row in rows]).reshape(totals.shape[:-1])


def _cut(text: str) -> str:
    return text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "…"
