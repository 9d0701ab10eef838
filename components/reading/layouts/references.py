"""Read the texts that an output is scored against."""

from collections.abc import Collection, Sequence

from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list


def read_references(
    table: Table, targets: Sequence[list[str]], taken: Collection[str | None], diagnostics: Diagnostics
) -> list[list[str]]:
    """Each row's `targets`, and then those in a column of further references. A row with none gets one empty text."""
    if more := headers.called([name for name in table.columns if name not in taken], headers.REFERENCES):
        targets = [own + others for own, others in zip(targets, alternatives(table, more), strict=True)]
        diagnostics.notes.append(f"Took further references, for scoring, from '{more}'.")
    return [list(dict.fromkeys(filter(None, row))) or [""] for row in targets]


def alternatives(table: Table, column: str) -> list[list[str]]:
    """Each row's texts. A list holds several, unless its items are single words."""
    is_plural = headers.is_called(column, headers.REFERENCES)
    if not (is_plural or table.holds_lists(column)):
        return [[text] for text in table.text(column)]
    lists = ([cell] if (items := as_list(cell)) is None else items for cell in table.cells[column])
    rows = [[cell_text(item) for item in items] for items in lists]
    if is_plural or any(" " in text for row in rows for text in row):
        return rows
    return [[" ".join(row)] for row in rows]
