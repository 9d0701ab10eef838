"""Features of a word's letters, which say something even of a word that was never seen."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_LETTERS = 14  # of a longer word, the two ends are read
_BUCKETS = 1021  # code points share embeddings modulo this prime, so there is no alphabet to save
_PAD, _EDGE = 0, 1


class CharCNN(nn.Module):
    """A max-pooled convolution over each word's letters (Ma and Hovy, 2016)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(_BUCKETS + 2, 16, padding_idx=_PAD)
        self.filters = nn.Linear(3 * 16, width)

    def ids(self, words: Sequence[str]) -> NDArray[np.int32]:
        """Return [words, letters] character ids, padded to a fixed width."""
        return np.array([_character_ids(word) for word in words], dtype=np.int32).reshape(len(words), _LETTERS + 2)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """[batch, words, letters], [batch, words] -> [batch, words, width]."""
        if not ids.is_cpu:  # padding gives zeros, and on a GPU computing them is faster than indexing by the mask
            return self._read(ids.flatten(0, 1)).view(*mask.shape, -1)
        pooled = self._read(ids[mask])
        return pooled.new_zeros(*mask.shape, pooled.shape[1]).masked_scatter(mask[..., None], pooled)

    def _read(self, ids: Tensor) -> Tensor:
        """[words, letters] -> [words, width]"""
        x = self.letters(ids)
        found = self.filters(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], dim=-1)).relu()
        pooled: Tensor = (found * (ids[:, 1:-1, None] != _PAD)).amax(1)
        return pooled


@lru_cache(maxsize=50_000)
def _character_ids(word: str) -> tuple[int, ...]:
    if len(word) > _LETTERS:
        word = word[: _LETTERS // 2] + word[-_LETTERS // 2 :]
    return (_EDGE, *(2 + ord(letter) % _BUCKETS for letter in word), _EDGE, *[_PAD] * (_LETTERS - len(word)))
