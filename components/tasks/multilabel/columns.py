"""Which columns of a table hold the labels, and whether a row may have several."""

import re
from collections.abc import Sequence

from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import label_candidates
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Table, cell_text, is_prose
from seqarena.components.tasks.multilabel.cells import (
    guess_separator,
    is_indicator,
    is_label,
    listed_labels,
    split_cell,
)

_SAMPLE_ROWS = 20_000
_FEW_ROWS = 50  # among which labels need not recur
_ONE_NUMBER = re.compile(r"[^,|;# ]*(,[^,|;# ]*)?|\d{1,3}([, ]\d{3})+([.,]\d+)?")


def named_columns(target: str, profile: ColumnProfile) -> list[str]:
    """The columns that --target names, or that a model's roles do."""
    indicators = [name for name in profile if is_indicator(profile[name])]
    if target == ",".join(indicators):  # their own names may hold commas
        return indicators
    return headers.resolve_all(target, list(profile), "--target")


def guess_columns(table: Table, profile: ColumnProfile, taken: Sequence[str | None]) -> list[str]:
    """The column of labels, or a column for each label. Empty if nothing points to either."""
    free = [name for name in profile if name not in taken]
    indicators = [name for name in free if is_indicator(profile[name])]
    others = [name for name in free if name not in indicators and profile[name].kind != "empty"]
    named = headers.called(free, headers.LABEL[:2]) or headers.called(others, [*headers.LABEL[2:], *headers.LABEL_SETS])
    if named:
        return [named]
    candidates = [name for name in label_candidates(profile, [*taken, *indicators]) if name in others]
    if len(indicators) > 1 + bool(candidates):
        return indicators
    several = [name for name in others if holds_several(table, profile, name)]
    return several if len(several) == 1 and {*candidates, *indicators} <= {*several} else []


def holds_several(table: Table, profile: ColumnProfile, column: str) -> bool:
    """Whether the column plainly gives some rows more than one label."""
    cells = table.cells[column].iloc[:: len(table) // _SAMPLE_ROWS + 1].tolist()
    is_plural = headers.is_called(column, headers.LABEL_SETS)
    if (lists := listed_labels(cells)) is None:
        if profile[column].kind not in ("word", "prose", "number"):
            return False
        texts = list(map(cell_text, cells))
        # 3,5 is likelier a score than the labels 3 and 5.
        if profile[column].kind == "number" and not is_plural and all(map(_ONE_NUMBER.fullmatch, set(texts))):
            return False
        if (separator := guess_separator(texts, sure_of_task=False)) is None:
            return False
        lists = [list(split_cell(text, separator)) for text in texts]
    items = [item for own in lists for item in own]
    if not all(map(is_label, items)) or not any(len(set(own)) > 1 for own in lists):
        return False
    if is_plural or table.format:
        return True
    # Words, measurements and alternative answers come in lists too, but those repeat in a row or seldom recur.
    repeats = sum(len(set(own)) < len(own) for own in lists) > len(lists) / 10
    names = set(map(cell_text, items))
    recur = len(names) <= len(items) / 2 or (len(lists) < _FEW_ROWS and not any(map(is_prose, names)))
    return recur and not repeats
