"""Drift in the texts of requests: in their length, and in their share of words that were rare or absent in training."""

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

_CHARACTERS = 1_500_000  # about how much text is sampled
_LEAST_ROWS, _MOST_ROWS = 300, 10_000
_PILOT_ROWS = 50  # rows from which the mean text length is estimated

_LEVELS = np.arange(1, 20) / 20
_SLACK = 1.25  # lengths this close are alike, or texts that all have one length would drift by a character
_LENGTH_TOLERANCE, _MOST_DISTANCE = 0.25, 0.9

_OPENING_CHARACTERS, _OPENING_WORDS = 160, 32  # only this much of a request is read, to bound the cost
_LEAST_TEXTS = 2  # a known word occurs in this many texts, so a name that only one text has is not stored
_BITS_FOR_A_WORD = 16
_FOLDS = 20
_WORD_TOLERANCE = 0.2  # of the words that were expected to be known


class TextLength(DriftSignal):
    """Quantiles of the training texts' lengths in characters, which suit any script and are cheap to count."""

    name = "text_length"

    texts: int = Field(ge=1)
    quantiles: tuple[int, ...] = Field(min_length=len(_LEVELS), max_length=len(_LEVELS))

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        texts = _sample_texts(task, train)
        return cls(texts=len(texts), quantiles=np.quantile([*map(len, texts)], _LEVELS, method="nearest").tolist())

    def read(self, instance: Any, prediction: Prediction) -> int:
        return len(_text_of(instance))

    def score(self, readings: Sequence[int]) -> tuple[float, str]:
        """Score the lengths by their Kolmogorov-Smirnov distance, ignoring differences within `_SLACK`."""
        lengths, usual = np.sort(readings), np.array(self.quantiles)
        shorter = np.searchsorted(lengths, usual / _SLACK, side="left") / len(lengths) - _LEVELS
        longer = _LEVELS - np.searchsorted(lengths, usual * _SLACK, side="right") / len(lengths)
        limit = min(_LENGTH_TOLERANCE + 1.5 * chance(len(lengths), self.texts), _MOST_DISTANCE)
        now = np.quantile(lengths, _LEVELS, method="nearest").tolist()
        return float(max(shorter.max(), longer.max(), 0) / limit), (
            f"The last {len(lengths):,} texts have a median length of {_spread(now)}; "
            f"the training texts had {_spread(self.quantiles)}."
        )


def _spread(quantiles: Sequence[int]) -> str:
    return f"{quantiles[len(quantiles) // 2]:,} characters (nine in ten from {quantiles[0]:,} to {quantiles[-1]:,})"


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
        texts = _sample_texts(task, train)
        most = _CHARACTERS // min(len(texts), _LEAST_ROWS)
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
        places = [crc32(word.encode()) % size for word in _opening(_text_of(instance))]
        known = sum(bits[place >> 3] >> (place & 7) & 1 for place in places)
        return (len(places) - known, len(places)) if places else None

    def score(self, readings: Sequence[tuple[int, int]]) -> tuple[float, str]:
        share = _share(readings)
        limit = _WORD_TOLERANCE * (1 - self.unknown) + 0.5 * chance(len(readings), self.texts)
        return max(share - self.unknown, 0) / limit, (
            f"In the last {len(readings):,} texts, {share:.0%} of the words are rare or absent in the training data; "
            f"in texts like those of training, {self.unknown:.0%} are."
        )


class CorpusVocabulary(Vocabulary):
    """The vocabulary of a running text, which is cut into passages that stand for prompts."""

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        text = "".join(_enough(train, [*_rows(train, _PILOT_ROWS)["text"]])["text"])[:_CHARACTERS]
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


def _text_of(instance: Any) -> str:
    """All the text of a parsed instance: the string itself, or the strings among its fields."""
    fields = [instance] if isinstance(instance, str) else vars(instance).values()
    return " ".join(field for field in fields if isinstance(field, str) and field)


def _sample_texts(task: Task[Any, Any, Any], train: pd.DataFrame) -> list[str]:
    """The texts of a sample of the rows, in the form that a request would have."""
    pilot = [*map(_text_of, task.cases(_rows(train, _PILOT_ROWS), None).instances)]
    return [*map(_text_of, task.cases(_enough(train, pilot), None).instances)]


def _enough(frame: pd.DataFrame, pilot: list[str]) -> pd.DataFrame:
    """Sample enough rows to hold about `_CHARACTERS`, estimating their length from the texts in `pilot`."""
    wanted = _CHARACTERS * len(pilot) // max(sum(map(len, pilot)), 1)
    return _rows(frame, min(max(wanted, _LEAST_ROWS), _MOST_ROWS))


def _rows(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Sample rows at random and keep their order. A fixed stride could hit only one of several alternating labels."""
    return frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), min(count, len(frame)), replace=False))]
