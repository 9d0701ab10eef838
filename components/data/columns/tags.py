"""Find and parse a column of tags, or of character spans as labelling tools export them."""

import re

import numpy as np

from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.data.values.tagging_schemes import OUTSIDE, has_prefix


def guess_tags(table: Table, profile: ColumnProfile) -> str | None:
    """The column whose cells are plainly tags or spans, if there is one."""
    found = [name for name in profile if _holds_tags(table.cells[name].head(500).tolist())]
    if not found and headers.called(profile.of_kind("list", "word"), headers.TOKENS[:1]):
        return headers.called(profile.of_kind("list"), headers.TAGS) or headers.called(profile, headers.TAGS[:1])
    return headers.called(found, headers.TAGS) or (found[-1] if found else None)


def tag_items(cell: object) -> list[object]:
    """The tokens, tags or spans of a cell, which holds a list or words between spaces."""
    items = as_list(cell)
    return list(cell_text(cell).split()) if items is None else [one for item in items for one in _points(item)]


def _points(item: object) -> list[object]:
    """The spans of one of Dataturks' annotations, whose ends are inclusive. Any other item stays as it is."""
    if not (isinstance(item, dict) and isinstance(item.get("points"), list | np.ndarray) and "label" in item):
        return [item]
    label = item["label"]
    kinds = [kind for kind in (label if isinstance(label, list | np.ndarray) else [label]) if kind]
    if not kinds:
        return []  # the annotator removed its label
    spans: list[object] = []
    for point in item["points"]:
        span = as_span({**point, "label": kinds[0]}) if isinstance(point, dict) else None
        if span is None:
            return [item]
        start, end, kind = span
        is_exclusive = isinstance(point.get("text"), str) and len(point["text"]) == end - start
        spans.append((start, end + (not is_exclusive), kind))
    return spans


def _holds_tags(cells: list[object]) -> bool:
    items = [
        item for cell in cells for item in tag_items(cell[:2000] if isinstance(cell, str) and cell[:1] != "[" else cell)
    ]
    if sum(map(bool, map(as_span, items))) > 0.9 * len(items):
        return True
    tags = [item for item in items if isinstance(item, str) and (item == OUTSIDE or has_prefix(item))]
    return len(tags) > 0.9 * len(items) and len({tag[0] for tag in tags} & set("OBI")) > 1


def as_span(item: object) -> tuple[int, int, str] | None:
    """A span as doccano, spaCy, Prodigy and Label Studio export it."""
    if isinstance(item, dict):
        kind = next((item[key] for key in ("label", "type", "labels") if key in item), None)
        kind = kind[0] if isinstance(kind, list) and kind else kind
        item = item.get("start", item.get("start_offset")), item.get("end", item.get("end_offset")), kind
    if isinstance(item, list | tuple) and len(item) == 3:
        start, end, kind = *map(cell_text, item[:2]), item[2]  # an export may hold 7.0 or "7"
        if re.fullmatch(r"\d{1,9} \d{1,9}", f"{start} {end}") and isinstance(kind, str):
            return int(start), int(end), kind
    return None
