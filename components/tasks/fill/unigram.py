"""The naive model: each word is as likely as it was frequent, whatever surrounds it."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from seqarena.components.core.estimator import Estimator
from seqarena.components.data.values.words import fold, split_words
from seqarena.components.tasks.fill.schema import Blank, Candidate, Cloze, Filling, Guess

if TYPE_CHECKING:
    import pandas as pd


_FILE = "counts.json"
_END = 256  # the end-of-word symbol, numbered after the 256 byte values


class Unigram(Estimator[Cloze, Filling]):
    """Word frequencies with Witten-Bell smoothing. An unseen word also pays to be spelled byte by byte."""

    training_text = "This model is a look-up table of the words of the training text, with their counts."

    def train(self, rows: pd.DataFrame) -> None:
        counts: Counter[str] = Counter()
        for word, count in Counter(word for text in rows["text"] for word in split_words(text)).items():
            counts[fold(word)] += count
        self._keep(counts)

    def load(self, folder: Path) -> None:
        self._keep(Counter(json.loads((folder / _FILE).read_text())))

    def _keep(self, counts: Counter[str]) -> None:
        self.counts, self.ranked = counts, counts.most_common()
        self.total = counts.total() + len(counts)
        self.parameters = len(counts)
        letters = Counter(byte for word in counts for byte in (*word.encode(), _END))
        self.spelling = [math.log((letters.total() + _END + 1) / (letters[byte] + 1)) for byte in range(_END + 1)]

    def predict(self, instances: Sequence[Cloze]) -> list[Filling]:
        return list(map(self._fill, instances))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(dict(self.ranked)))

    def _fill(self, cloze: Cloze) -> Filling:
        if isinstance(cloze, Blank):
            return [Candidate(word, count / self.total) for word, count in self.ranked[: cloze.top_k]]
        commonest = self.ranked[0][0]
        words = [fold(cloze.text[start:end]) for start, end in cloze.hidden]
        return [Guess(self._loss(word), word == commonest, commonest) for word in words]

    def _loss(self, word: str) -> float:
        if word in self.counts:
            return math.log(self.total / self.counts[word])
        return math.log(self.total / len(self.counts)) + sum(self.spelling[byte] for byte in (*word.encode(), _END))
