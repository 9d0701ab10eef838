"""The layout of running text, which may come as conversations."""

import pandas as pd

from seqarena.components.base.chat import transcript
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.reading.layouts.conversations import Columns, holds_messages, is_dialogue, messages_of
from seqarena.components.reading.layouts.corpus import CorpusLayout


class GenerateLayout(CorpusLayout):
    """A corpus. Prompts and responses are both a part of it, unless the user names one column of text."""

    flattens_messages = False

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        columns = Columns.of(table, options)
        is_chosen = options.text_column and columns.prompt and not holds_messages(table, columns.prompt)
        if table.format or is_chosen or not is_dialogue(table, profile, columns):
            return super().build(table, profile, options, diagnostics)
        diagnostics.warnings.append(
            "The data holds prompts and responses, which the task generate learns as one running text. To learn to "
            "answer the prompts, give --task respond."
        )
        texts = [f"{transcript(messages_of(turns))}\n\n" for turns in columns.conversations(table)]
        return Dataset.of(table, pd.DataFrame({"text": pd.Series(texts, dtype=object), "line": table.lines}), Roles())
