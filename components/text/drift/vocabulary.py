"""Drift in vocabulary: the share of words that are rare or absent in the training texts."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, Self
from zlib import crc32

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Prediction, Task
from seqarena.components.data.values.words import UNSPACED, letters
from seqarena.components.splitting.corpus.cutting import blocks
from seqarena.components.text.drift.sampling import CHARACTERS, LEAST_ROWS, sample_corpus, sample_texts, text_of

_OPENING_CHARACTERS, _OPENING_WORDS = 160, 32  # only this much of a request is read, to bound the cost
_LEAST_TEXTS = 2  # a known word occurs in this many texts, so a name that only one text has is not stored
_BITS_FOR_A_WORD = 16
_FOLDS = 20
_TOLERANCE = 0.2  # of the words that were expected to be known


class Vocabulary(DriftSignal):
    """A hashed bit set of the known words. Membership can be tested, but no word or text can be read back."""

    name = "unknown_words"
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    bits: bytes = Field(min_length=1, repr=False)
    texts: int = Field(ge=1)
    unknown: float = Field(ge=0, le=1)
    """The share of words that are unknown, in texts like those of training."""

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        texts = sample_texts(task, train)
        most = CHARACTERS // min(len(texts), LEAST_ROWS)
        return cls.of([text[:most] for text in texts])

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self | None:
        """Build the bit set, and cross-validate the expected unknown share. None if no text has a word."""
        texts = list(dict.fromkeys(texts))
        # Each fold is scored against the others. Folds are contiguous, since neighbours may come from one document.
        edges = np.linspace(0, len(texts), _FOLDS + 1).astype(int).tolist()
        folds = [texts[start:end] for start, end in pairwise(edges)]
        counts = [Counter(chain.from_iterable({*words_of(text)} for text in fold)) for fold in folds]
        whole: Counter[str] = Counter()
        for own in counts:
            whole.update(own)
        readings = [
            (sum(whole[word] - own[word] < _LEAST_TEXTS for word in words), len(words))
            for fold, own in zip(folds, counts, strict=True)
            for words in map(_opening, fold)
            if words
        ]
        if not readings:
            return None
        known = [word for word, count in whole.items() if count >= _LEAST_TEXTS]
        bits = np.zeros(_BITS_FOR_A_WORD * max(len(known), 1), dtype=np.bool_)
        bits[[crc32(word.encode()) % len(bits) for word in known]] = True
        # An unknown word collides with a known one at a rate equal to the share of bits that are set.
        unknown = _share(readings) * (1 - bits.mean())
        return cls(bits=np.packbits(bits, bitorder="little").tobytes(), texts=len(readings), unknown=unknown)

    def read(self, instance: Any, prediction: Prediction) -> tuple[int, int] | None:
        """The number of unknown words in the opening of the text, and the number of words there."""
        bits, size = self.bits, 8 * len(self.bits)
        places = [crc32(word.encode()) % size for word in _opening(text_of(instance))]
        known = sum(bits[place >> 3] >> (place & 7) & 1 for place in places)
        return (len(places) - known, len(places)) if places else None

    def score(self, readings: Sequence[tuple[int, int]]) -> tuple[float, str]:
        share = _share(readings)
        limit = _TOLERANCE * (1 - self.unknown) + 0.5 * chance(len(readings), self.texts)
        return max(share - self.unknown, 0) / limit, (
            f"In the last {len(readings):,} texts, {share:.0%} of the words are rare or absent in the training data; "
            f"in texts like those of training, {self.unknown:.0%} are."
        )


class CorpusVocabulary(Vocabulary):
    """The vocabulary of a running text, which is cut into passages that stand for prompts."""

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        text = sample_corpus(train)
        return cls.of([text[start:end] for start, end in blocks(text, _OPENING_CHARACTERS)])


def _share(readings: Sequence[tuple[int, int]]) -> float:
    return sum(unknown for unknown, _ in readings) / sum(words for _, words in readings)


def _opening(text: str) -> list[str]:
    return words_of(text[:_OPENING_CHARACTERS])[:_OPENING_WORDS]


def words_of(text: str) -> list[str]:
    """Split a text into case-folded words. Each character of an unspaced script counts as a word."""
    return _word().findall(text.casefold())


@cache
def _word() -> re.Pattern[str]:
    return re.compile(rf"[{UNSPACED}]|{letters()}")
