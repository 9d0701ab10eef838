"""Score and compare models whose labels may be spelt differently."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.evaluator import Diagnosis, TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.custom_metric import CustomMetric, CustomScorecard
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.labelling.abstention import ABSTENTION, in_words
from seqarena.components.labelling.scorecard import LabelScorecard
from seqarena.components.labelling.spellings import have_none_in_common, spellings
from seqarena.components.splitting.evaluator import RowEvaluator, error_table


class LabelEvaluator(RowEvaluator):
    """Evaluates rows that have their truth in the column `label`."""

    lists_errors = True

    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        own = spellings(manifest, "labels", {label for label in rows["label"] if label.strip()}, "labels")
        return rows.assign(label=[own.get(label, label) for label in rows["label"]])

    def metrics(
        self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Any], custom: CustomMetric | None
    ) -> dict[str, float]:
        return score_bundle(bundle, cases, custom)[0]

    def diagnose(self, unseen: Unseen, cases: EvaluationSet[Any], custom: CustomMetric | None) -> Diagnosis:
        metrics, own = score_bundle(unseen.bundles[0], cases, custom)
        assert isinstance(own, LabelScorecard)
        details, wrong, notes = own.diagnosis(), own.wrong(), []
        errors = error_table(
            unseen,
            wrong,
            truth=[cases.truth[case] for case in wrong],
            prediction=[own.outcomes.chosen[case] for case in wrong],
            confidence=own.outcomes.confidence[wrong].tolist(),
        )
        if own.min_confidence is not None:
            notes.append(
                f"At its min_confidence of {own.min_confidence:.4g} the model {in_words(details[ABSTENTION])}. "
                "The metrics count every row, with its likeliest label."
            )
        return Diagnosis(metrics, details, errors, notes)

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        # One of them would score zero, so anything would beat it.
        if have_none_in_common(challenger.bundle.task.spec.labels, champion.bundle.task.spec.labels):
            yield "the two have no label in common"


def score_bundle(
    bundle: Bundle, cases: EvaluationSet[Any], custom: CustomMetric | None
) -> tuple[dict[str, float], Scorecard]:
    """The metrics, with the user's among them, and the task's own scorecard.

    Raw outputs are scored, since predictions hold every label. Only a Bundle's own task knows its outputs' order.
    """
    task = bundle.task.with_metric(custom)
    outputs = task.predict_lazily(bundle.model.predict, cases.instances)
    card = task.score_outputs(outputs, bundle.manifest.calibration, cases)
    return card.metrics, card.own if isinstance(card, CustomScorecard) else card
