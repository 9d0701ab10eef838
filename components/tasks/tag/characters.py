"""Features drawn from characters, beside the encoder's states. They are hashed, so there is no alphabet to save."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_LETTERS = 14  # of a longer word, the two ends are read
_LETTER_BUCKETS, _BIGRAM_BUCKETS = 1021, 65521
_PAD, _EDGE = 0, 1


class Spelling(nn.Module):
    """A max-pooled convolution over each word's letters (Ma and Hovy, 2016), which reads unseen words too."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(_LETTER_BUCKETS + 2, 16, padding_idx=_PAD)
        self.filters = nn.Linear(3 * 16, width)

    def ids(self, words: Sequence[str]) -> NDArray[np.int32]:
        """[words, letters], always equally wide."""
        return np.array([_spell(word) for word in words], dtype=np.int32).reshape(len(words), _LETTERS + 2)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, words, letters], [batch, words] -> [batch, words, width]."""
        ids = ids[mask]
        x = self.letters(ids)
        found = self.filters(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], dim=-1)).relu()
        pooled: Tensor = (found * (ids[:, 1:-1, None] != _PAD)).amax(1)
        return pooled.new_zeros(*mask.shape, pooled.shape[1]).masked_scatter(mask[..., None], pooled)


class Bigrams(nn.Module):
    """For text tagged by character: the two pairs that each character is in, which stand in for words."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pairs = nn.Embedding(_BIGRAM_BUCKETS, 12)
        self.mix = nn.Linear(2 * 12, width)
        nn.init.zeros_(self.pairs.weight)  # a pair that training never met then says nothing

    def ids(self, characters: Sequence[str]) -> NDArray[np.int32]:
        """[characters, 2]."""
        pairs = [zlib.crc32(f"{a} {b}".encode()) % _BIGRAM_BUCKETS for a, b in pairwise(["", *characters, ""])]
        return np.array([pairs[:-1], pairs[1:]], dtype=np.int32).T

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, characters, 2], [batch, characters] -> [batch, characters, width]."""
        mixed: Tensor = self.mix(self.pairs(ids).flatten(2))
        return mixed


@lru_cache(maxsize=50_000)
def _spell(word: str) -> tuple[int, ...]:
    if len(word) > _LETTERS:
        word = word[: _LETTERS // 2] + word[-_LETTERS // 2 :]
    return (_EDGE, *(2 + ord(letter) % _LETTER_BUCKETS for letter in word), _EDGE, *[_PAD] * (_LETTERS - len(word)))
