"""Attention as one PNG: the mean map with its tokens, above a mosaic of every layer and head."""

import contextlib
import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from seqarena.components.core.task import Attention
from seqarena.pipelines.report import heatmaps

_FONT = "DejaVu Sans"  # comes with matplotlib
_MOST_LABELS = 128  # on each axis
_LABEL, _MARGIN = 0.15, 1.8  # inches
_TILE, _GAP, _DPI = 120, 6, 120  # pixels


def render_png(attention: Attention, layers: Sequence[int], heads: Sequence[int], title: str) -> bytes:
    """Render the PNG. `layers` and `heads` are the numbers of the layers and heads that `attention` holds."""
    queries, keys = heatmaps.labels(attention.queries), heatmaps.labels(attention.keys)
    width, height = (max(3.0, _LABEL * min(len(tokens), _MOST_LABELS)) + _MARGIN for tokens in (keys, queries))
    heights = [height]
    if len(layers) * len(heads) > 1:
        width = max(width, 7.0, len(heads) * (_TILE + _GAP) / _DPI + 1)
        heights.append(len(layers) * min((width - 1) / len(heads), 1.8) + 0.6)
    style: dict[Any, Any] = {"font.family": _fonts("".join([*queries, *keys, title])), "font.size": 8}
    with mpl.rc_context(style | {"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `_fonts` has already warned
        figure = Figure(figsize=(max(width, 7.0), sum(heights)), dpi=_DPI, layout="constrained")
        figure.suptitle(title, wrap=True)
        panels = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        _labelled(panels[0].subplots(), attention, queries, keys)
        if len(panels) > 1:
            _mosaic(panels[1].subplots(), attention, layers, heads)
        figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def _labelled(axes: Axes, attention: Attention, queries: list[str], keys: list[str]) -> None:
    is_whole = max(len(queries), len(keys)) <= _MOST_LABELS
    cells = heatmaps.PALETTE[heatmaps.shades(heatmaps.mean(attention.layers))]
    axes.imshow(cells, interpolation="nearest", aspect="equal" if is_whole else "auto")
    for axis, tokens in ((axes.yaxis, queries), (axes.xaxis, keys)):
        step = -(-len(tokens) // _MOST_LABELS)
        axis.set_ticks(range(0, len(tokens), step), tokens[::step])
        axis.set_label_text(f"one token in {step} is named" if step > 1 else "")
    axes.xaxis.tick_top()
    axes.tick_params(axis="x", labelrotation=90)


def _mosaic(axes: Axes, attention: Attention, layers: Sequence[int], heads: Sequence[int]) -> None:
    """Draw every head as a tile of one image, since separate axes for 144 heads would take many seconds."""
    step = _TILE + _GAP
    cells = np.full((len(layers) * step + _GAP, len(heads) * step + _GAP, 3), 200, np.uint8)
    for row, layer in enumerate(attention.layers):
        for column, weights in enumerate(layer):
            tile = np.asarray(Image.fromarray(weights).resize((_TILE, _TILE), Image.Resampling.BOX))
            top, left = row * step + _GAP, column * step + _GAP
            cells[top : top + _TILE, left : left + _TILE] = heatmaps.PALETTE[heatmaps.shades(tile)]
    axes.imshow(cells)
    for axis, noun, numbers in ((axes.yaxis, "layer", layers), (axes.xaxis, "head", heads)):
        axis.set_ticks(step * (np.arange(len(numbers)) + 0.5), [f"{noun} {number}" for number in numbers])
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _fonts(text: str) -> list[str]:
    """Installed fonts that between them have the characters of `text`. Chinese needs one beyond matplotlib's own."""
    missing = {*map(ord, text)} - font_manager.get_font(font_manager.findfont(_FONT)).get_charmap().keys() - {ord("\n")}
    families = [_FONT]
    for path in sorted(font_manager.findSystemFonts()) if missing else ():
        with contextlib.suppress(OSError, RuntimeError):  # systems keep bitmap and damaged fonts too
            font = font_manager.get_font(path)
            if found := missing & font.get_charmap().keys():
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
        if not missing:
            break
    if missing:
        warnings.warn(
            f"No installed font has {''.join(map(chr, sorted(missing)[:5]))!r}, so the picture shows boxes for such "
            "characters. Install one, such as Noto Sans CJK, or write an .html file.",
            stacklevel=2,
        )
    return families
