"""The canonical table of the `generate` and `fill` tasks."""

import pandas as pd

from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.components.data.tables.table import Diagnostics, Table


def read_corpus(task: str, table: Table, profile: ColumnProfile, given: Roles, diagnostics: Diagnostics) -> Dataset:
    column = single_text(profile, given)
    if table.task:
        *lines, last = table.cells[column]
        # A file of a folder may end without a line end, and must not run into the next.
        texts = [*(line if line.endswith("\n") else f"{line}\n" for line in lines), last]
    else:
        texts = [f"{cell}\n" for cell in table.phrases(column)]
        if not given.text_column:
            diagnostics.notes.append(f"Took the text from '{column}'; --text-column changes that.")
    frame = pd.DataFrame({"text": pd.Series(texts, dtype=object), "line": table.lines})
    roles = Roles(text_column=column)
    return Dataset(task, frame, roles, table.columns, len(table), None, diagnostics.notes, diagnostics.warnings)
