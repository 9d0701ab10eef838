"""The naive rewriters: the source itself, and its first sentences."""

import re
from collections.abc import Sequence
from itertools import islice

import pandas as pd

from seqarena.components.core.estimator import Estimator
from seqarena.components.data.values.words import UNSPACED, count_words
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.text.baseline import JsonEstimator

# A full stop before a lower-case word is taken as an abbreviation, unless the text is tokenised ("so . it").
_SENTENCE_END = re.compile(r"""(?:[.!?…]["'”’)]*(?=\s+[^\sa-z])| [.!?](?=\s)|[。！？।؟]+[”’」）]*)""")
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SAMPLED_ROWS = 500
_MOST_SENTENCES = 10


class Copy(Estimator[Source, str]):
    """Answers with the source."""

    def predict(self, instances: Sequence[Source]) -> list[str]:
        return [source.text for source in instances]


class Lead(JsonEstimator[Source, str]):
    """Answers with as many first sentences as come nearest in length to the training summaries."""

    file = "lead.json"

    def train(self, rows: pd.DataFrame) -> None:
        sample = rows.iloc[:: len(rows) // _SAMPLED_ROWS + 1]
        wanted = sum(map(count_words, sample["target"]))
        limits = [{"sentences": n + 1, "words": 3 * wanted // len(sample)} for n in range(_MOST_SENTENCES)]
        self.state = min(
            limits, key=lambda limit: abs(sum(count_words(lead(text, **limit)) for text in sample["text"]) - wanted)
        )

    def predict(self, instances: Sequence[Source]) -> list[str]:
        return [lead(source.text, **self.state) for source in instances]


def lead(text: str, sentences: int, words: int) -> str:
    """The first `sentences` of `text`, cut at `words` in case it has no stops."""
    for pattern, count in ((_SENTENCE_END, sentences), (_WORD, words + 1)):
        if found := next(islice(pattern.finditer(text), count - 1, None), None):
            text = text[: found.start() if pattern is _WORD else found.end()]
    return text.strip()
