"""Score models on independent rows, leaving out the copies and near copies of their training and validation rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.evaluator import GIVEN_DATA, Evaluator, TrainedModel, Unseen
from seqarena.components.core.layout import ROW_ID, Layout
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.splitting.groups_and_times import in_groups_of
from seqarena.components.splitting.overlap import column_texts, unseen_rows

_FEWEST_ROWS = 20
_BEFORE_REFIT = "{} was refitted on all its rows after its test, so it is scored as it was before that."


class RowEvaluator(Evaluator):
    """Evaluates on the given rows, or else on a model's test part: the challenger's first, as it is more recent."""

    unit = "row"

    def candidates(self, models: Sequence[TrainedModel], data: Dataset | None) -> Iterator[Unseen]:
        layout, known, seen, test, warnings = models[0].bundle.task.layout, [], [], None, []
        for model in models:
            try:
                # The test part of a Bundle of format 1 was split off without regard to near copies.
                test = model.part("test") if len(models) == 1 and model.bundle.manifest.format_version > 1 else None
                seen += [model.part("train"), model.part("validation")]
                known.append(model)
            except InputError as unknown:
                warnings.append(_taken_as_new(model, data, unknown))

        refitted = [model for model in known if model.was_refitted]
        test_parts = ((f"the test part of {model.label}", model.part("test")) for model in models)
        for source, rows in test_parts if data is None else [(GIVEN_DATA, data.frame)]:
            kept = self.drop_seen(layout, rows, seen, test) if seen else rows
            for table in (table for model in known for table in model.streamed()):
                kept = self.drop_seen(layout, kept, [table], test) if len(kept) else kept
            bundles, notes = [model.bundle for model in models], []
            if refitted and len(kept):
                # New data is scored by the models that serve. Data that is mostly their test rows cannot be.
                new = self.drop_seen(layout, kept, [model.part("test") for model in refitted], None)
                if data is not None and 2 * self.size(new) > self.size(kept):
                    kept = new
                else:
                    bundles = [
                        model.tested() if any(model is one for one in refitted) else model.bundle for model in models
                    ]
                    notes = [_BEFORE_REFIT.format(model.label) for model in refitted]
            familiar = int(in_groups_of(kept, seen).sum())
            scope = f"({familiar:,} of them from groups that the model knows)" if familiar else ""
            dropped = self.size(rows) - self.size(kept)
            yield Unseen(source, bundles, kept, dropped, scope=scope, notes=notes, warnings=warnings)

    def drop_seen(
        self, layout: Layout, rows: pd.DataFrame, seen: Sequence[pd.DataFrame], test: pd.DataFrame | None
    ) -> pd.DataFrame:
        """`rows` without what is also in the `seen` tables, from which `test` was split off."""
        return unseen_rows(layout, rows, seen, test)

    def size(self, rows: pd.DataFrame) -> int:
        return len(rows)

    def fewest(self, bundles: Sequence[Bundle]) -> int:
        return _FEWEST_ROWS

    def used(self, unseen: Unseen, cases: EvaluationSet[Any]) -> int:
        return min(len(unseen.rows), len(cases.instances))  # a row without a label is not scored

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        if catalog.layout(new.task).has_row_columns:  # no caller has to send an id or a time
            new = new.model_copy(update={"roles": new.roles.model_copy(update={"id": None, "time": None})})
        return super().input_changes(new, old)


def error_table(unseen: Unseen, wrong: Sequence[int], **answers: Sequence[Any]) -> pd.DataFrame:
    """The rows of the `wrong` cases: their ids and texts, a column for each of `answers`, and their lines."""
    task = unseen.bundles[0].task
    rows = task.scored_rows(unseen.rows).iloc[list(wrong)]
    ids = next(({"id": rows[name].tolist()} for name in (ROW_ID, "id") if name in rows), {})
    names = zip(("text", "text_pair"), task.layout.text_columns, strict=False)
    texts = {heading: column_texts(rows, name) for heading, name in names if name in rows}
    return pd.DataFrame({**ids, **texts, **answers, "line": rows["line"].tolist()})


def _taken_as_new(model: TrainedModel, data: Dataset | None, unknown: InputError) -> str:
    """Return the warning for a model whose parts are `unknown`, or refuse if `data` cannot be new to it."""
    if data is None:
        raise InputError(f"{unknown} Give data that it has not seen with --data.") from None
    if model.was_made_from(data):
        raise InputError(
            f"This is the data that {model.label} was trained on, and which rows were held out cannot be known. "
            f"{unknown} Give data that it has not seen, or its own workspace with --workspace."
        ) from None
    return (
        f"{unknown} Whether it has seen these rows cannot be known. They are taken to be new to it; if they are not, "
        "its scores are too good."
    )
