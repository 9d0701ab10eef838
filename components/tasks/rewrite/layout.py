"""The canonical table of the `translate` and `summarize` tasks: a text, and what should be written for it."""

import re
from collections import Counter
from statistics import fmean

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list

_NAMES = {"translate": (headers.SOURCE, headers.TRANSLATION), "summarize": (headers.DOCUMENT, headers.SUMMARY)}
_ENOUGH_ROWS = 20  # to judge two columns by their words
_COMMON_WORDS = 20


def read_pairs(task: str, table: Table, profile: ColumnProfile, given: Roles, diagnostics: Diagnostics) -> Dataset:
    text, target = _columns(task, profile, given)
    if text is None or target is None:
        raise InputError(
            f"Cannot tell which of {listed(table.columns)} is the text to {task}, and which is its target. "
            "Name them with --text-column and --target, or give two files as SOURCE,TARGET."
        )
    if text == target:
        raise InputError("--text-column and --target must name different columns.")
    if table.task is None and not (given.text_column and given.target):
        diagnostics.notes.append(
            f"Took the text from '{text}' and its target from '{target}'; --text-column and --target change that."
        )
    references = _alternatives(table, target)
    if more := headers.called([name for name in profile if name not in (text, target)], headers.REFERENCES):
        references = [own + others for own, others in zip(references, _alternatives(table, more), strict=True)]
        diagnostics.notes.append(f"Took further references, for scoring, from '{more}'.")
    references = [list(dict.fromkeys(filter(None, row))) or [""] for row in references]
    columns = {"text": table.phrases(text), "target": [row[0] for row in references], "references": references}
    frame = pd.DataFrame(columns, dtype=object).assign(line=table.lines)
    roles = Roles(text_column=text, target=target)
    return Dataset(task, frame, roles, table.columns, len(table), None, diagnostics.notes, diagnostics.warnings)


def source_column(task: str, profile: ColumnProfile, given: Roles) -> str:
    """The column to predict from, in a table that may have no target."""
    return _columns(task, profile, given)[0] or single_text(profile, given)


def guess_pairs(table: Table, profile: ColumnProfile, given: Roles) -> str | None:
    """The task of a table that plainly holds summaries, or two languages."""
    if any(name and not headers.lookup(name, table.columns) for name in (given.text_column, given.target)):
        return None
    text, target = _columns("summarize", profile, given)
    if text and target and headers.is_called(target, headers.SUMMARY[:1]):
        return "summarize"
    if len(_languages(profile)) > 1:
        return "translate"
    text, target = _columns("translate", profile, given)
    return "translate" if text and target and _are_two_languages(table, text, target) else None


def _columns(task: str, profile: ColumnProfile, given: Roles) -> tuple[str | None, str | None]:
    """The columns of the text and of the target, as far as flags, headers and then content settle them."""
    text = headers.resolve(given.text_column, list(profile), "--text-column") if given.text_column else None
    target = headers.resolve(given.target, list(profile), "--target") if given.target else None
    languages = _languages(profile) if task == "translate" else []
    if len(languages) > 1:
        free = [name for name in languages if name not in (text, target)]
    else:
        worded = profile.of_kind("prose", "word", "list") if len(profile) > 2 else list(profile)
        sources, targets = _NAMES[task]
        text = text or headers.called([name for name in worded if name != target], sources)
        target = target or headers.called([name for name in worded if name != text], [*targets, *headers.REFERENCES])
        free = [name for name in worded if name not in (text, target)]
        if len(free) > [text, target].count(None):
            free = [name for name in free if profile[name].kind == "prose"]
        if task == "summarize":
            free.sort(key=lambda name: -fmean(map(len, profile[name].sample or [""])))
        elif all(profile[name].is_unnamed for name in free):
            free = free[: [text, target].count(None)]  # later columns, as in Tatoeba's files, are metadata
    if len(free) != [text, target].count(None):
        return text, target
    return text or free.pop(0), target or free.pop(0)


def _languages(profile: ColumnProfile) -> list[str]:
    return [name for name in profile.of_kind("prose", "word") if headers.names_a_language(name)]


def _are_two_languages(table: Table, first: str, second: str) -> bool:
    """Whether two columns look like translations: their lengths correlate, and they share few frequent words."""
    rows = table.where(np.arange(len(table)) % max(1, len(table) // 1000) == 0)
    columns = [rows.phrases(first), rows.phrases(second)]
    lengths = np.array([[len(cell) for cell in column] for column in columns])
    if len(rows) < _ENOUGH_ROWS or not lengths.std(axis=1).all() or len(set(columns[1])) <= len(rows) / 2:
        return False
    counts = [Counter(re.findall(r"\w+", " ".join(column).casefold())) for column in columns]
    ours, theirs = ({word for word, _ in count.most_common(_COMMON_WORDS)} for count in counts)
    return bool(np.corrcoef(lengths)[0, 1] > 0.5) and len(ours & theirs) <= min(len(ours), len(theirs)) / 4


def _alternatives(table: Table, column: str) -> list[list[str]]:
    """Each row's texts. A list holds several, unless its items are single words."""
    is_plural = headers.is_called(column, headers.REFERENCES)
    if not (is_plural or table.holds_lists(column)):
        return [[text] for text in table.text(column)]
    lists = ([cell] if (items := as_list(cell)) is None else items for cell in table.cells[column])
    rows = [[cell_text(item) for item in items] for items in lists]
    if is_plural or any(" " in text for row in rows for text in row):
        return rows
    return [[" ".join(row)] for row in rows]
