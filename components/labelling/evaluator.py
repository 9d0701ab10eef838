"""Score and compare models whose labels may be spelt differently."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.evaluator import TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.labelling.spellings import have_none_in_common, spellings
from seqarena.components.splitting.evaluator import RowEvaluator


class LabelEvaluator(RowEvaluator):
    """Evaluates rows that have their truth in the column `label`."""

    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        own = spellings(manifest, "labels", {label for label in rows["label"] if label.strip()}, "labels")
        return rows.assign(label=[own.get(label, label) for label in rows["label"]])

    def metrics(
        self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Any], custom: CustomMetric | None
    ) -> dict[str, float]:
        """Score raw outputs, since predictions hold every label. Only a Bundle's own task knows its outputs' order."""
        task = bundle.task.with_metric(custom)
        outputs = task.predict_lazily(bundle.model.predict, cases.instances)
        return task.score_outputs(outputs, bundle.manifest.calibration, cases).metrics

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        # One of them would score zero, so anything would beat it.
        if have_none_in_common(challenger.bundle.task.spec.labels, champion.bundle.task.spec.labels):
            yield "the two have no label in common"
