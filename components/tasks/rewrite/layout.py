"""Recognise, read and check a table of texts, each with what should be written for it."""

import re
from abc import abstractmethod
from collections import Counter
from statistics import fmean
from typing import ClassVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core.layout import ROW_OPTIONS, Check, Confidence, Streaming
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.reading.layouts.references import alternatives, read_references
from seqarena.components.reading.layouts.text import TextLayout

_ENOUGH_ROWS = 20  # to judge two columns by their words
_COMMON_WORDS = 20


class RewriteLayout(TextLayout):
    """`text` and `target` (str), and `references` (a list of str, with `target` first)."""

    options = ROW_OPTIONS | {"target", "text_column"}
    formats = frozenset({Format.PARALLEL})
    streaming = Streaming()
    reversible_target = "target"
    verb: ClassVar[str]
    """What is done to the text, for messages."""
    header_names: ClassVar[tuple[headers.Vocabulary, headers.Vocabulary]]
    """The usual names of the text's column and of the target's."""
    confidence: ClassVar[int] = Confidence.FALLBACK

    @abstractmethod
    def claims(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> bool:
        """Whether the table plainly holds this task's pairs."""

    @abstractmethod
    def ordered(self, profile: ColumnProfile, free: list[str], needed: int) -> list[str]:
        """The `free` columns in the order text, target, when `needed` of those two are still unknown."""

    def languages(self, profile: ColumnProfile) -> list[str]:
        """The columns whose headers name a language, if those are this task's text and target."""
        return []

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        if any(name and not headers.lookup(name, table.columns) for name in (options.text_column, options.target)):
            return Confidence.NONE
        return self.confidence if self.claims(table, profile, options) else Confidence.NONE

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        text, target = self.columns(profile, options)
        if text is None or target is None:
            raise InputError(
                f"Cannot tell which of {listed(table.columns)} is the text to {self.verb}, and which is its target. "
                "Name them with --text-column and --target, or give two files as SOURCE,TARGET."
            )
        if text == target:
            raise InputError("--text-column and --target must name different columns.")
        if table.format is None and not (options.text_column and options.target):
            diagnostics.notes.append(
                f"Took the text from '{text}' and its target from '{target}'; --text-column and --target change that."
            )
        references = read_references(table, alternatives(table, target), (text, target), diagnostics)
        columns = {"text": table.phrases(text), "target": [row[0] for row in references], "references": references}
        frame = pd.DataFrame(columns, dtype=object).assign(line=table.lines)
        roles = Roles(text_column=text, target=target)
        return Dataset.of(table, frame, roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        source, target = dataset.roles.text_column or "source", dataset.roles.target or "target"
        checks = [Check.filled(source, "text"), Check.filled(target, "target")]
        if trains:
            checks += [Check.varied(source, "text"), Check.varied(target, "target")]
        return dataset.frame.drop(columns="references"), checks

    def text_roles(self, profile: ColumnProfile, options: ReadOptions) -> Roles:
        return Roles(text_column=self.columns(profile, options)[0] or single_text(profile, options))

    def columns(self, profile: ColumnProfile, given: Roles) -> tuple[str | None, str | None]:
        """The columns of the text and of the target, as far as flags, headers and then content settle them."""
        text = headers.resolve(given.text_column, list(profile), "--text-column") if given.text_column else None
        target = headers.resolve(given.target, list(profile), "--target") if given.target else None
        languages = self.languages(profile)
        if len(languages) > 1:
            free = [name for name in languages if name not in (text, target)]
        else:
            worded = profile.of_kind("prose", "word", "list") if len(profile) > 2 else list(profile)
            sources, targets = self.header_names
            text = text or headers.called([name for name in worded if name != target], sources)
            target = target or headers.called(
                [name for name in worded if name != text], [*targets, *headers.REFERENCES]
            )
            free = [name for name in worded if name not in (text, target)]
            if len(free) > [text, target].count(None):
                free = [name for name in free if profile[name].kind == "prose"]
            free = self.ordered(profile, free, [text, target].count(None))
        if len(free) != [text, target].count(None):
            return text, target
        return text or free.pop(0), target or free.pop(0)


class TranslateLayout(RewriteLayout):
    """Pairs of a text and its translation."""

    verb = "translate"
    header_names = (headers.SOURCE, headers.TRANSLATION)

    def claims(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> bool:
        if len(self.languages(profile)) > 1:
            return True
        text, target = self.columns(profile, options)
        return bool(text and target and _are_two_languages(table, text, target))

    def ordered(self, profile: ColumnProfile, free: list[str], needed: int) -> list[str]:
        # Later columns with no header, as in Tatoeba's files, are metadata.
        return free[:needed] if all(profile[name].is_unnamed for name in free) else free

    def languages(self, profile: ColumnProfile) -> list[str]:
        return [name for name in profile.of_kind("prose", "word") if headers.names_a_language(name)]


class SummarizeLayout(RewriteLayout):
    """Pairs of a document and its summary."""

    verb = "summarize"
    header_names = (headers.DOCUMENT, headers.SUMMARY)
    confidence = Confidence.FALLBACK + 1  # a header that says "summary" outweighs signs of two languages

    def claims(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> bool:
        text, target = self.columns(profile, options)
        return bool(text and target and headers.is_called(target, headers.SUMMARY[:1]))

    def ordered(self, profile: ColumnProfile, free: list[str], needed: int) -> list[str]:
        return sorted(free, key=lambda name: -fmean(map(len, profile[name].sample or [""])))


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
