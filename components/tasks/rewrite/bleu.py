"""BLEU and chrF as sacreBLEU computes them, from statistics kept for each sentence so that they can be resampled."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import UNSPACED, count_words
from seqarena.components.evaluation.counts import Floats
from seqarena.components.tasks.rewrite.schema import BleuTokenizer, Source
from seqarena.components.tasks.rewrite.scorecard import RewriteScorecard

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SAMPLED_TEXTS = 2000


def choose_tokenizer(targets: Sequence[str]) -> BleuTokenizer:
    """`zh` for Chinese, `char` for other scripts without spaces, and otherwise the standard `13a`."""
    text = " ".join(targets[:: len(targets) // _SAMPLED_TEXTS + 1])
    unspaced = len(_UNSPACED.findall(text))
    if unspaced <= 0.3 * count_words(text):
        return "13a"
    return "zh" if len(_HAN.findall(text)) > 0.9 * unspaced else "char"


class BleuScorecard(RewriteScorecard):
    """Case-sensitive BLEU and chrF of the final output text, against every reference."""

    def __init__(self, outputs: Sequence[str], cases: EvaluationSet[Source], tokenizer: BleuTokenizer | None) -> None:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        tokenizer = tokenizer or choose_tokenizer([references[0] for references in cases.truth])
        self.scorers: dict[str, Any] = {"bleu": BLEU(tokenize=tokenizer, force=True), "chrf": CHRF()}
        streams = list(zip_longest(*cases.truth))  # the n-th reference of every case, or None
        # These two private methods are what sacreBLEU's own significance tests call; it has no public way in.
        blocks = [np.array(scorer._extract_corpus_statistics(outputs, streams)) for scorer in self.scorers.values()]
        self.boundary = blocks[0].shape[1]
        super().__init__(np.hstack(blocks), outputs, cases)

    def measure(self, totals: Floats) -> dict[str, Floats]:
        blocks = np.split(totals, [self.boundary], axis=-1)
        return {name: _scores(self.scorers[name], block) for name, block in zip(self.scorers, blocks, strict=True)}

    def details(self) -> dict[str, Any]:
        return {**super().details(), "signature": self.scorers["bleu"].get_signature().format()}


def _scores(scorer: Any, totals: Floats) -> Floats:
    rows = totals.reshape(-1, totals.shape[-1]).round().astype(np.int64).tolist()
    return np.array([scorer._compute_score_from_stats(row).score for row in rows]).reshape(totals.shape[:-1])
