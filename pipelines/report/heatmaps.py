"""Attention as heat maps for a web page: the cells are a small image, and the tokens stay text beside it."""

import base64
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from seqarena.components.core.task import Attention

PALETTE = np.linspace((255, 255, 255), (6, 62, 102), 32).round().astype(np.uint8)
"""The shades from zero to a map's largest weight. Using only 32 keeps the images of a long text small."""

_LABEL_CHARACTERS = 16
_CELL, _LETTER = 18, 7.5  # pixels


@dataclass(frozen=True)
class Heatmap:
    """One map, as `maps.html` draws it."""

    image: str
    """A PNG data URL, with a pixel for each pair of query and key."""
    peak: float

    @classmethod
    def of(cls, weights: NDArray[np.float32]) -> Self:
        image, file = Image.fromarray(shades(weights)), io.BytesIO()
        image.putpalette(PALETTE.tobytes())
        image.save(file, "PNG", compress_level=3)
        return cls(f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}", float(weights.max()))


@dataclass(frozen=True)
class Labels:
    """The labels that all maps of one instance share, and the room that they need, in pixels."""

    queries: list[str]
    keys: list[str]
    left: int
    top: int
    cell: int = _CELL

    @classmethod
    def of(cls, attention: Attention) -> Self:
        queries, keys = labels(attention.queries), labels(attention.keys)
        return cls(queries, keys, _room(queries), _room(keys))


def shades(weights: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Indices into `PALETTE`, on a square-root scale, since a token with most of the weight would hide the rest."""
    relative: NDArray[np.float32] = np.sqrt(weights / max(float(weights.max()), 1e-12))
    return np.rint(relative * (len(PALETTE) - 1)).astype(np.uint8)


def mean(layers: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """Several of [heads, queries, keys] -> [queries, keys]."""
    return np.asarray(sum(layer.sum(0) for layer in layers) / sum(map(len, layers)), np.float32)


def labels(tokens: Sequence[str]) -> list[str]:
    """Tokens as axis labels: truncated, and with a symbol for each line end or unprintable character."""
    visible = [token.replace("\n", "↵").strip() or "␣" for token in tokens]
    visible = ["".join(letter if letter.isprintable() else "·" for letter in token) for token in visible]
    return [token if len(token) <= _LABEL_CHARACTERS else f"{token[: _LABEL_CHARACTERS - 1]}…" for token in visible]


def _room(tokens: Sequence[str]) -> int:
    widths = (sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in token) for token in tokens)
    return round(_LETTER * max(widths)) + 14
