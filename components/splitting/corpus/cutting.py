"""Cutting a running text: into parts by position, and into blocks that any tokenizer can take one at a time."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

_WORD_END = re.compile(r"(?<=\S)\s")
_NEAR = 0.1  # of a part's or block's size: how far its edge may move to fall in a natural place


def text_of(frame: pd.DataFrame) -> str:
    return "".join(frame["text"])


def length(frame: pd.DataFrame) -> int:
    return sum(map(len, frame["text"]))


def cut_end(frame: pd.DataFrame, characters: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split off the last `characters` as (head, tail). The cut is between lines, unless no line break is near."""
    edges = np.cumsum([0, *map(len, frame["text"])])
    place = max(int(edges[-1]) - characters, 0)
    nearest = int(np.abs(edges - place).argmin())
    if abs(edges[nearest] - place) <= _NEAR * min(characters, place):
        return cut_rows(frame, len(frame) - nearest)
    row = int(np.searchsorted(edges, place)) - 1
    line, within = frame["text"].iloc[row], place - edges[row]
    head, tail = frame.iloc[: row + 1].reset_index(drop=True), frame.iloc[row:].reset_index(drop=True)
    head.loc[row, "text"], tail.loc[0, "text"] = line[:within], line[within:]
    return head, tail


def cut_rows(frame: pd.DataFrame, rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split off the last `rows`, and return (head, tail)."""
    edge = max(len(frame) - rows, 0)
    return frame.iloc[:edge].reset_index(drop=True), frame.iloc[edge:].reset_index(drop=True)


def blocks(text: str, size: int) -> Iterator[tuple[int, int]]:
    """The spans of consecutive blocks of about `size` characters, which cover the text.

    A block ends just before white space if it can. Tokenizers break there anyway, so none is put at a disadvantage.
    """
    start = 0
    while start < len(text):
        end = min(start + size, len(text))
        if found := _WORD_END.search(text, end, end + int(_NEAR * size)):
            end = found.start()
        yield start, end
        start = end
