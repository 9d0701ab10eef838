"""Read and check pairs of texts, with a score for how alike they are."""

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed
from seqarena.components.core.layout import Check
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import text_columns
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table, too_many
from seqarena.components.reading.layouts.text import TextLayout


class EmbedLayout(TextLayout):
    """`text` and `text_pair` (str), and `score` (float64)."""

    options = frozenset({"target", "text_column", "text_pair_column", "missing"})

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        target = headers.resolve(options.target, table.columns, "--target") if options.target else _guess_score(profile)
        text, pair = text_columns(profile, options, target)
        others = [name for name in profile if profile[name].could_be_text and name not in (text, target)]
        if pair is None and len(others) == 1:
            pair = others[0]
        if pair is None or target is None or len({text, pair, target}) < 3:
            raise InputError(
                f"Vectors are scored on two texts and a number for how alike they are, and the columns are "
                f"{listed(table.columns)}. Name the three with --text-column, --text-pair-column and --target."
            )
        diagnostics.notes.append(f"Took the texts from {listed([text, pair])} and their scores from '{target}'.")
        written = table.text(target)
        scores = pd.to_numeric(written.str.replace(",", "."), errors="coerce").to_numpy(float)
        missing = pd.to_numeric(pd.Series(options.missing or (), dtype=object), errors="coerce").to_numpy(float)
        absent = np.isin(scores, missing) | written.isin(options.missing or ()).to_numpy()
        if absent.any():
            diagnostics.notes.append(f"Left out {counted(absent.sum(), 'row')} whose score is one of --missing.")
        if (bad := ~np.isfinite(scores) & ~absent).any():
            where = at_lines(table.lines[bad], written[bad])
            problem = f"{counted(bad.sum(), 'row')} with no number in '{target}': {where}"
            if too_many(bad.sum(), len(table)):
                raise InputError(f"Found {problem}. Name the column of scores with --target.")
            diagnostics.warnings.append(f"Set aside {problem}.")
        columns = {"text": table.phrases(text), "text_pair": table.phrases(pair), "score": scores, "line": table.lines}
        frame = pd.DataFrame(columns)[~bad & ~absent].reset_index(drop=True)
        roles = Roles(text_column=text, text_pair_column=pair, target=target)
        return Dataset.of(table, frame, roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        roles = dataset.roles
        texts = [Check.filled(roles.text_column, "text"), Check.filled(roles.text_pair_column, "text_pair")]
        return dataset.frame, [*texts, Check.varied(roles.target, "score")]


def _guess_score(profile: ColumnProfile) -> str | None:
    numbers = profile.measures()
    return headers.called(numbers, headers.SIMILARITY) or (numbers[0] if len(numbers) == 1 else None)
