"""The fixed masks at which held-out text is scored."""

import zlib
from collections.abc import Sequence

import numpy as np

from seqarena.components.data.values.words import word_spans
from seqarena.components.tasks.fill.schema import MASKED_SHARE, Passage

_PASSAGE_WORDS = 40


def masked_passages(lines: Sequence[str]) -> list[Passage]:
    """Cut the text into passages and hide 15% of the words of each. The choice depends on the text, not the model."""
    text = " ".join(word for line in lines for word in line.split())
    words, found = word_spans(text), []
    for first in range(0, len(words), _PASSAGE_WORDS):
        spans = np.array(words[first : first + _PASSAGE_WORDS])
        own = text[spans[0, 0] : spans[-1, 1]]
        order = np.random.default_rng(zlib.crc32(own.encode())).permutation(len(spans))
        hidden = spans[np.sort(order[: max(round(MASKED_SHARE * len(spans)), 1)])] - spans[0, 0]
        found.append(Passage(own, tuple(map(tuple, hidden.tolist()))))
    return found
