"""The naive model: each word is as likely as it was frequent, whatever surrounds it."""

import math
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from seqarena.components.data.values.words import fold, split_words
from seqarena.components.tasks.fill.schema import Blank, Candidate, Cloze, Filling, MaskedWordResult
from seqarena.components.text.baseline import JsonEstimator

_END = 256  # the end-of-word symbol, numbered after the 256 byte values


class Unigram(JsonEstimator[Cloze, Filling]):
    """Word frequencies with Witten-Bell smoothing. An unseen word also pays to be spelled byte by byte."""

    file = "counts.json"
    training_text = "This model is a look-up table of the words of the training text, with their counts."

    def train(self, rows: pd.DataFrame) -> None:
        counts: Counter[str] = Counter()
        for word, count in Counter(word for text in rows["text"] for word in split_words(text)).items():
            counts[fold(word)] += count
        self.set_state(dict(counts.most_common()))

    def set_state(self, counts: dict[str, int]) -> None:
        super().set_state(counts)
        self.ranked, self.total = list(counts.items()), sum(counts.values()) + len(counts)
        letters = Counter(byte for word in counts for byte in (*word.encode(), _END))
        self.byte_losses = [math.log((letters.total() + _END + 1) / (letters[byte] + 1)) for byte in range(_END + 1)]

    def predict(self, instances: Sequence[Cloze]) -> list[Filling]:
        return list(map(self._fill, instances))

    def _fill(self, cloze: Cloze) -> Filling:
        if isinstance(cloze, Blank):
            return [Candidate(word, count / self.total) for word, count in self.ranked[: cloze.top_k]]
        commonest = self.ranked[0][0]
        words = [fold(cloze.text[start:end]) for start, end in cloze.hidden]
        return [MaskedWordResult(self._loss(word), word == commonest, commonest) for word in words]

    def _loss(self, word: str) -> float:
        if word in self.state:
            return math.log(self.total / self.state[word])
        return math.log(self.total / len(self.state)) + sum(self.byte_losses[byte] for byte in (*word.encode(), _END))
