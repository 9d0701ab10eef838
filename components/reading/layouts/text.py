"""The base of the layouts whose instance is a text."""

from collections.abc import Sequence
from typing import ClassVar

from seqarena.components.core.layout import Layout
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import single_text
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table


class TextLayout(Layout):
    """Takes the text to predict from one column of a table, a line of a file or a document in a folder."""

    takes_plain_text = True
    flattens_messages = True
    text_columns: ClassVar[tuple[str, ...]] = ("text", "text_pair")
    instance_keys: ClassVar[Sequence[set[str]]] = ({"text"},)

    def text_roles(self, profile: ColumnProfile, options: ReadOptions) -> Roles:
        """The column of text, and that of a second text if there is one, in a table that may have no target."""
        return Roles(text_column=single_text(profile, options))

    def input_roles(self, table: Table, options: ReadOptions, trained: Roles, diagnostics: Diagnostics) -> Roles:
        roles = self.text_roles(ColumnProfile(table), options)
        if not options.text_column and table.format is None and len(table.columns) > 1:
            diagnostics.notes.append(f"Took the text from '{roles.text_column}'; --text-column changes that.")
        return roles

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        assert options.text_column
        return list(table.phrases(options.text_column))
