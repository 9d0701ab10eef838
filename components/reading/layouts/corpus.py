"""The layout of running text."""

import pandas as pd

from seqarena.components.core.layout import Check, Streaming
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.reading.layouts.text import TextLayout


class CorpusLayout(TextLayout):
    """`text`: a row for each line or cell, with its line end, so that the rows join up to the corpus."""

    options = frozenset({"text_column"})
    formats = frozenset({Format.TEXT})
    streaming = Streaming(is_corpus=True)

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        column = single_text(profile, options)
        if table.format:
            *lines, last = table.cells[column]
            # A file of a folder may end without a line end, and must not run into the next.
            texts = [*(line if line.endswith("\n") else f"{line}\n" for line in lines), last]
        else:
            texts = [f"{cell}\n" for cell in table.phrases(column)]
            if not options.text_column:
                diagnostics.notes.append(f"Took the text from '{column}'; --text-column changes that.")
        frame = pd.DataFrame({"text": pd.Series(texts, dtype=object), "line": table.lines})
        roles = Roles(text_column=column)
        return Dataset.of(table, frame, roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        # Blank lines are part of a corpus, however many there are.
        filled = dataset.frame[dataset.frame["text"].str.strip() != ""]
        name, expectation = dataset.roles.text_column, "ExpectColumnValuesToMatchRegex"
        written = Check(name, "must hold some text", expectation, "text", {"regex": r"\S"})
        return filled if len(filled) else dataset.frame, [written]
