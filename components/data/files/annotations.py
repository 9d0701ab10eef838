"""Read the exports of labelling tools: Label Studio's tasks, spaCy's examples and Prodigy's answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from seqarena.components.base.phrases import at_lines
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.data.tables.table import Diagnostics, Table

_ANNOTATIONS = "annotations made"


def plain_record(record: Any) -> Any:
    """Flatten a labelling tool's record into its text and a `label`. Any other record is returned unchanged."""
    match record:
        case {"data": dict(data), "annotations": list(annotations)}:
            made = [one for one in annotations if isinstance(one, dict) and not one.get("was_cancelled")]
            first = max(made, key=lambda one: bool(one.get("ground_truth")), default={})
            return {**data, "label": _labels(first.get("result")), _ANNOTATIONS: len(made)}
        case [str(text), {"entities": list(spans)}]:
            return {"text": text, "label": spans}
        case [str(text), {"cats": dict(scores)}] | {"text": str(text), "cats": dict(scores)} if "label" not in record:
            return {"text": text, "label": [name for name, score in scores.items() if score == 1]}
        case {"_task_hash": _, "accept": list(chosen)}:
            return {**record, "label": chosen}
    return record


def accepted_rows(table: Table, given: Roles, diagnostics: Diagnostics) -> Table:
    """Drop the rows that the annotator skipped or rejected, since their labels are not confirmed."""
    if _ANNOTATIONS in table.columns:
        made = table.text(_ANNOTATIONS)
        if (several := ~made.isin(["0", "1"]).to_numpy()).any():
            diagnostics.warnings.append(
                f"Took the ground truth, else the first annotation: {at_lines(table.lines[several])}."
            )
        return _kept(table, (made != "0").to_numpy(), "with no annotation", diagnostics)
    if not {"_task_hash", "answer"} <= {*table.columns}:
        return table
    answers = table.text("answer")
    is_one_question = "label" in table.columns and not table.holds_lists("label") and table.text("label").nunique() == 1
    if is_one_question:
        diagnostics.notes.append("Every row asks about one label, so its answer, accept or reject, is what is learnt.")
        table = replace(table, cells=table.cells.assign(label=answers))
    if is_one_question or (given.target and headers.key(given.target) == "answer"):
        return _kept(table, (answers != "ignore").to_numpy(), "whose answer is ignore", diagnostics)
    return _kept(table, (answers == "accept").to_numpy(), "whose answer is not accept", diagnostics)


def _labels(result: object) -> list[Any]:
    """The choices and the spans of one of Label Studio's annotations."""
    labels: list[Any] = []
    for item in result if isinstance(result, list) else ():
        match item:
            case {"value": {"choices": list(choices)}}:
                labels += choices
            case {"value": {"rating": rating}}:
                labels.append(rating)
            case {"value": {"start": _, "labels": _} as span}:
                labels.append(span)
    return labels


def _kept(table: Table, keep: np.ndarray, reason: str, diagnostics: Diagnostics) -> Table:
    diagnostics.set_aside(table.lines[~keep], reason)
    return table if keep.all() else table.where(keep)
