"""Choosing the tokens that each window holds, when a text or a pair does not fit one."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from seqarena.components.data.values.words import sentence_ends
from seqarena.components.text.windows import cover

LongText = Literal["head", "head_tail", "windows", "sentences"]

_GROUPS = 6  # about this many groups of sentences fill a window


def share_room(room: int, lengths: list[int]) -> list[int]:
    """Divide a window's tokens between the texts. In a pair each may have half, and what the other does not use."""
    if len(lengths) == 1:
        return [room]
    first = min(lengths[0], max(room // 2, room - lengths[1]))
    return [first, room - first]


def select_tokens(
    how: LongText, text: str, tokens: Encoding, room: int, idf: NDArray[np.float32]
) -> list[Sequence[int]]:
    """For each window, the positions of the at most `room` tokens that it holds."""
    length = len(tokens)
    if length <= room:
        return [range(length)]
    match how:
        case "head":
            return [range(room)]
        case "head_tail":  # a quarter and three quarters, the best split in Sun et al. (2019)
            return [[*range(room // 4), *range(length - (room - room // 4), length)]]
        case "windows":
            return [*cover(length, room, room // 8)]
        case "sentences":
            return [_highest_tfidf(_sentence_groups(text, tokens, max(room // _GROUPS, 1)), tokens, room, idf)]


def _sentence_groups(text: str, tokens: Encoding, size: int) -> list[range]:
    """Runs of whole sentences of at least `size` tokens. Text without punctuation is cut at three times that."""
    ends = np.searchsorted([end for _, end in tokens.offsets], sentence_ends(text), "right")
    cuts = [0]
    for end in [*ends.tolist(), len(tokens)]:
        while end - cuts[-1] > 3 * size:
            cuts.append(cuts[-1] + 2 * size)
        if end - cuts[-1] >= size or cuts[-1] < end == len(tokens):
            cuts.append(end)
    return [range(start, end) for start, end in pairwise(cuts)]


def _highest_tfidf(groups: list[range], tokens: Encoding, room: int, idf: NDArray[np.float32]) -> Sequence[int]:
    """The groups of highest mean TF-IDF that fit together, in the text's own order."""
    ids = np.array(tokens.ids)
    weights = (1 + np.log(np.bincount(ids)[ids])) * idf[ids]
    chosen: list[int] = []
    for group in sorted(groups, key=lambda group: -weights[group.start : group.stop].mean()):
        if len(chosen) + len(group) <= room:
            chosen += group
    return sorted(chosen)
