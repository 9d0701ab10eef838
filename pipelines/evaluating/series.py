"""Evaluate a forecaster on the values after its data or, if there are none, its tested Bundle on the test part."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.tasks.forecast.data.series import series_of
from seqarena.components.tasks.forecast.evaluation import unseen
from seqarena.pipelines.evaluating.result import Evaluation
from seqarena.pipelines.evaluating.training_data import TrainingData


def evaluate_series(bundle: Bundle, data: Dataset, history: pd.DataFrame | None, training: TrainingData) -> Evaluation:
    """`history` holds all the rows of the model's run, if they are at hand."""
    rows = data.frame if history is None else bundle.task.aligned(data, history)
    seen = unseen.seen_by_cutoffs(bundle.task.spec) if history is None else series_of(history)
    if not unseen.shares_series(rows, seen):
        doubt = (
            "Its history is not at hand, so whether the model has seen these series under other ids cannot be known."
        )
        return _scored(
            bundle, rows, None, 0, "at the end of series that are not the model's", [doubt] * (history is None)
        )

    past, held_out = unseen.split_seen_unseen(rows, [seen])
    which, refusal = "after the model's data", "The model has seen this data: none of its values comes after its own."
    if not held_out["value"].count():
        try:
            test, bundle = training.test(), training.tested(bundle)
        except InputError as unknown:
            raise InputError(f"{refusal} {unknown} Give later values.") from None
        if history is not None:
            past, held_out = unseen.split_seen_unseen(rows, [unseen.seen_before_test(history, test)])
        which = "of the test part, with the model as it was tested, before any refit on them"
    if not held_out["value"].count():
        raise InputError(f"{refusal} None lies in its test part either. Give later values.")
    dropped = int(past["value"].count())
    past = past if history is None else unseen.prepend_history(past, history, rows)
    return _scored(bundle, held_out, past if len(past) else None, dropped, which)


def _scored(
    bundle: Bundle,
    held_out: pd.DataFrame,
    past: pd.DataFrame | None,
    dropped: int,
    which: str,
    warnings: Sequence[str] = (),
) -> Evaluation:
    cases = bundle.task.cases(held_out, past)
    used = int((~np.isnan(cases.truth.actual)).sum())
    left_out = f" Left out {dropped:,} that it has seen." if dropped else ""
    metrics = bundle.task.score(bundle.predict(cases.instances), cases).metrics
    return Evaluation(metrics, used, dropped, [f"Scored {counted(used, 'value')} {which}.{left_out}"], warnings)
