"""The ways in which a table gives each row several labels: joined in a cell, as a list, or in a column each."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines
from seqarena.components.data.columns.profile import Column
from seqarena.components.data.tables.table import Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.data.values.spellings import is_same_name

_CLEAR_MARKS = "|;\n\t#"
"""A single label seldom holds one of these. It may well hold one of the others."""
SEPARATORS = f"{_CLEAR_MARKS},、，+/& "
_BRACKETED = re.compile(r"\[.*\]|\{.*\}|\(.*\)|set\(\)", re.DOTALL)
_YES = {"1", "1.0", "true", "yes", "y", "x"}
_NO = {"0", "0.0", "false", "no", "n"}
_MOSTLY = 0.95  # a column with a stray value must be refused, or its label would go missing in silence
_COMMON_SHARE = 0.1  # of the rows


def split_cell(cell: str, separator: str | None) -> list[str]:
    return [label for label in map(str.strip, cell.split(separator) if separator else [cell]) if label]


def guess_separator(cells: Iterable[str], *, sure_of_task: bool) -> str | None:
    """What joins the labels in `cells`, if anything does. It takes less evidence once the task is known."""
    counts = Counter(cell.casefold() for cell in cells if cell)
    present = [mark for mark in SEPARATORS if any(mark in cell for cell in counts)]
    tests = [_plainly_joins, _may_join] if sure_of_task else [_plainly_joins]
    return next((mark for test in tests for mark in present if test(mark, counts)), None)


def _plainly_joins(mark: str, counts: Counter[str]) -> bool:
    """Whether the parts combine freely. Those of a path, such as sport|tennis, keep their places."""
    rows: Counter[tuple[str, ...]] = Counter()
    for cell, count in counts.items():
        rows[tuple(split_cell(cell, mark))] += count
    joined = [parts for parts in rows if len(set(parts)) > 1]
    alone, first = {parts[0] for parts in rows if len(parts) == 1}, {parts[0] for parts in rows if parts}
    free = [parts for parts in joined if first.intersection(parts[1:])]
    if mark in _CLEAR_MARKS:
        return len(free) >= max(len(joined) / 2, 1)
    is_common = sum(rows[parts] for parts in free) >= _COMMON_SHARE * counts.total()
    anchored = [parts for parts in joined if alone.intersection(parts)]
    in_any_order = len({*map(frozenset, anchored)}) < len(anchored)
    combinations = sum(alone.issuperset(parts) for parts in joined)
    if mark == " ":  # one label may well be made of others' words, as "folk rock" is
        return is_common and (in_any_order or combinations > max(2, len(joined) / 2, len(rows) - len(joined)))
    is_all_combinations = mark == "," and combinations == len(joined)
    return len(free) > max(2, len(joined) / 2) or (is_common and (in_any_order or is_all_combinations))


def _may_join(mark: str, counts: Counter[str]) -> bool:
    """Whether it joins labels in a file that is known to have several."""
    cells = {frozenset(split_cell(cell, mark)) for cell in counts}
    joined = [parts for parts in cells if len(parts) > 1]
    if mark in _CLEAR_MARKS:
        return bool(joined)
    seen = Counter(part for parts in cells for part in parts)
    recurring = sum(all(seen[part] > 1 for part in parts) for parts in joined)
    return recurring > len(joined) / 2


def listed_labels(cells: Sequence[object]) -> list[list[object]] | None:
    """Each cell's items, if the cells are lists or were written as such. Any other cell among them is one item."""
    if cells and isinstance(cells[0], list):
        lists = [as_list(cell) or [] for cell in cells]
    else:
        texts = list(map(cell_text, cells))
        written = {text for text in set(texts) if _BRACKETED.fullmatch(text)}
        if sum(text in written for text in texts) <= sum(map(bool, texts)) / 2:
            return None
        items: dict[str, list[object]]
        items = {text: _written_items(text) if text in written else [*split_cell(text, None)] for text in set(texts)}
        lists = [items[text] for text in texts]
    if not _are_indicators(lists):
        return lists
    return [[place for place, item in enumerate(own) if item] for own in lists]


def _written_items(text: str) -> list[object]:
    """Python's lists, sets and tuples, JSON's arrays, and PostgreSQL's, which need no quotes."""
    inside = "" if text == "set()" else text[1:-1]
    if (items := as_list(f"[{inside}]")) is not None:
        return items
    # NumPy writes no commas between numbers.
    return list(split_cell(inside, " " if re.fullmatch(r"[\d.\s]+", inside) else ","))


def _are_indicators(lists: list[list[object]]) -> bool:
    """Whether each list has a 0 or a 1 for every label, so that the labels are the places of the ones."""
    sizes = {len(own) for own in lists} - {0}
    is_binary = all(
        isinstance(item, int | float | np.number | np.bool_) and item in (0, 1) for own in lists for item in own
    )
    return is_binary and len(sizes) == 1 and any(len(set(own)) < len(own) for own in lists)


def is_label(item: object) -> bool:
    """Whether an item of a list is a name or a whole number, and not a span, an object or a measurement."""
    return isinstance(item, str | int | np.integer) or (isinstance(item, float) and item.is_integer())


def is_indicator(column: Column) -> bool:
    """Whether the column says yes or no to one label. A blank may stand for no."""
    values = [cell.casefold() for cell in column.sample]
    is_constant = _YES.issuperset(values) and column.filled == 1
    answers = sum(value in _YES or value in _NO for value in values)
    return answers > _MOSTLY * len(values) and not is_constant and not column.is_bookkeeping


def indicated_labels(table: Table, columns: Sequence[str], missing: Collection[str]) -> list[list[str] | None]:
    """The `columns` that say yes in each row. None for a row that was not labelled."""
    yes, no = (np.zeros((len(table), len(columns)), dtype=np.bool_) for _ in range(2))
    is_marked = np.zeros(len(table), dtype=np.bool_)
    for place, name in enumerate(columns):
        codes, cells = table.coded(name)
        marked = np.array([any(is_same_name(cell, mark) for mark in missing) for cell in cells])[codes]
        yes[:, place], no[:, place] = (
            np.array([cell.casefold() in own for cell in cells])[codes] for own in (_YES, _NO)
        )
        if (odd := ~(yes[:, place] | no[:, place] | marked | (cells == "")[codes])).any():
            raise InputError(
                f"The column '{name}' stands for one label, so it must hold 0 or 1: see "
                f"{at_lines(table.lines[odd], cells[codes[odd]])}. Correct such cells, give --missing the values that "
                "mark a row as not labelled, or name the labels' columns with --target."
            )
        is_marked |= marked
    # Where zeros are written out, a row of blanks has not been looked at.
    is_unlabelled = is_marked | (no.any() & ~(yes | no).any(axis=1))
    is_object = table.nested.issuperset(columns)  # as in {"labels": {"billing": 1, "fault": 0}}
    names = np.array([name.partition(".")[2] if is_object else name for name in columns], dtype=object)
    return [None if unlabelled else list(names[row]) for row, unlabelled in zip(yes, is_unlabelled, strict=True)]
