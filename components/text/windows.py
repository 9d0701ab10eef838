"""Cutting token ids into windows that fit an encoder, and adding its special tokens."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding, Tokenizer

from seqarena.components.base.errors import InputError
from seqarena.components.evaluation.counts import Ints

_SMALLEST_ROOM = 4
_LONG_TEXT = 10_000  # characters


class Window(NamedTuple):
    """The token and segment ids of one encoder input, special tokens included."""

    ids: list[int]
    segments: list[int]


class Template:
    """Where a tokenizer puts its special tokens. Found by trying it, because post-processors come in many kinds."""

    def __init__(self, tokenizer: Tokenizer, max_length: int, *, pair: bool) -> None:
        self.tokenizer, self.pair, probe = tokenizer, pair, _visible_text(tokenizer)
        sample = tokenizer.encode(probe, probe if pair else None)
        size = len(self.ids(probe))
        # Each slot is a special token's id, or None where the next text goes; and its segment.
        self.slots: list[tuple[int | None, int]] = []
        position = 0
        while position < len(sample):
            special = sample.special_tokens_mask[position]
            self.slots.append((sample.ids[position] if special else None, sample.type_ids[position]))
            position += 1 if special else size
        self.leading = max(i for i, (token, _) in enumerate(self.slots) if token is None) - pair
        """The number of special tokens before the last text."""
        self.room = max_length - sum(token is not None for token, _ in self.slots)
        """The number of text tokens that fit in one window."""
        if self.room < _SMALLEST_ROOM:
            raise InputError(f"A max_length of {max_length} leaves no room for text beside the special tokens.")
        self.unknown: int = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>") or 0
        """The token id used for text that yields no token."""

    def ids(self, text: str) -> list[int]:
        """The tokens of `text`, without special ones."""
        return list(tokenize(self.tokenizer, text).ids)

    def fill(self, *texts: Sequence[int]) -> Window:
        """The window that holds `texts`. It is never empty."""
        remaining = iter(texts)
        ids: list[int] = []
        segments: list[int] = []
        for token, segment in self.slots:
            part = next(remaining) if token is None else [token]
            ids += part
            segments += [segment] * len(part)
        return Window(ids, segments) if ids else Window([self.unknown], [0])

    def slide(self, ids: list[int], overlap: int, first: Sequence[int] = ()) -> tuple[list[Window], Ints, Ints]:
        """Cover `ids` with windows that share 1 / `overlap` of their room. In a pair, each begins with `first`.

        Also return, for each token, the window in which it has most context, and its position in that window.
        """
        room = self.room - len(first)
        spans = cover(len(ids), room, room // overlap)
        starts, tokens = np.array([span.start for span in spans]), np.arange(len(ids))
        # The windows change over midway through an overlap.
        window = np.searchsorted((starts[1:] + starts[:-1] + len(spans[0])) // 2, tokens, side="right")
        windows = [self.fill(*[first] * self.pair, ids[span.start : span.stop]) for span in spans]
        return windows, window, tokens - starts[window] + self.leading + len(first)


def cover(length: int, room: int, overlap: int) -> list[range]:
    """The fewest spans of at most `room` that cover `length` and share `overlap` with their neighbours.

    They are equally long, so that none is a stub without context.
    """
    if length <= room:
        return [range(length)]
    count = math.ceil((length - overlap) / (room - overlap))
    size = math.ceil((length + (count - 1) * overlap) / count)
    starts = (i * (length - size) // (count - 1) for i in range(count))
    return [range(start, start + size) for start in starts]


def _visible_text(tokenizer: Tokenizer) -> str:
    """Some text that yields a token. A tokenizer without an unknown token drops the letters that it never saw."""
    if len(tokenizer.encode("a", add_special_tokens=False)):
        return "a"
    texts = (tokenizer.decode([token]) for token in range(tokenizer.get_vocab_size()))
    return next(text for text in texts if len(tokenizer.encode(text, add_special_tokens=False)))


def tokenize(tokenizer: Tokenizer, text: str) -> Encoding:
    """The tokens of `text`, with no special ones. Only `encode_batch` lets a server's other threads run meanwhile."""
    if len(text) < _LONG_TEXT:
        return tokenizer.encode(text, add_special_tokens=False)
    return tokenizer.encode_batch([text], add_special_tokens=False)[0]
