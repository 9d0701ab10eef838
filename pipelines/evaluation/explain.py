"""Explain a model by the importance of its inputs, on data that it has not seen."""

from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.core.evaluator import TrainedModel, Unseen
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.table import Diagnostics

_VALIDATION = "of the validation part, since there is no test part"


def explain(model: TrainedModel, data: Dataset | None) -> dict[str, Any]:
    """The task's document for the part of `data` that `model` has not seen, or else for its own held-out part."""
    if reason := model.bundle.task.nothing_to_explain():
        return {"importance": [], "contrasts": {}, "metric": None, "notes": [reason]}
    evaluator = model.bundle.task.Evaluator()
    candidates = (one for one in evaluator.candidates([model], data) if evaluator.size(one.rows))
    unseen = next(candidates, None) or _validation(model, data, evaluator.remedy)
    Diagnostics(warnings=list(unseen.warnings)).emit()
    (bundle,), (cases,) = unseen.bundles, evaluator.cases(unseen)
    document: dict[str, Any] = bundle.task.importance(bundle.model, bundle.manifest.calibration, cases)
    document["notes"].append(f"The {evaluator.unit}s are those {unseen.scope}.")
    return document


def _validation(model: TrainedModel, data: Dataset | None, remedy: str) -> Unseen:
    if data is not None:
        raise InputError(f"The model has seen all of this data. Give {remedy}, or no DATA to use its held-out part.")
    try:
        return Unseen(model.label, [model.tested()], model.part("validation"), 0, model.part("train"), _VALIDATION)
    except InputError as gone:
        raise InputError(f"{gone} Give DATA to explain it on.") from None
