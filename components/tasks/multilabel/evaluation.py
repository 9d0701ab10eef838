"""Scoring sets of labels, and comparing two models whose labels may differ."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.evaluator import Diagnosis, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.labelling.evaluator import LabelEvaluator, score_bundle
from seqarena.components.labelling.spellings import spellings
from seqarena.components.splitting.evaluator import error_table
from seqarena.components.tasks.multilabel.layout import count_labels
from seqarena.components.tasks.multilabel.schema import packed, unpacked
from seqarena.components.text.documents import Document, pair_changes

_REPORTED_LABELS = 100


class MultilabelScorecard(CountScorecard):
    """Counts, for each label, how often it was true, predicted, and both."""

    def __init__(
        self, chosen: Sequence[Sequence[str]], cases: EvaluationSet[Document], labels: Sequence[str] = ()
    ) -> None:
        """Each case has its `chosen` labels. `labels` get columns too."""
        self.chosen, self.cases = chosen, cases
        self.labels = sorted({*labels}.union(*cases.truth, *chosen))
        index, width = {label: i for i, label in enumerate(self.labels)}, len(self.labels)
        cells = [
            (row, block * width + index[label])
            for row, (true, given) in enumerate(zip(cases.truth, chosen, strict=True))
            for block, own in enumerate((true, given, {*true}.intersection(given)))
            for label in own
        ]
        rows, columns = np.array(cells, dtype=np.int64).reshape(-1, 2).T
        super().__init__(coo_array((np.ones(len(cells)), (rows, columns)), shape=(len(chosen), 3 * width)))

    def measure(self, totals: Floats) -> dict[str, Floats]:
        true, predicted, hits = np.split(totals, 3, axis=-1)
        both = true + predicted
        # The mean is over the labels that were true or predicted at least once.
        macro_f1 = ratio(ratio(2 * hits, both).sum(-1), (both > 0).sum(-1))
        return {"micro_f1": ratio(2 * hits.sum(-1), both.sum(-1)), "macro_f1": macro_f1}

    def aligned(self, rival: Self) -> tuple[Self, Self]:
        mine, theirs = (type(self)(card.chosen, card.cases, [*self.labels, *rival.labels]) for card in (self, rival))
        return mine, theirs

    def per_class(self) -> dict[str, dict[str, float]]:
        """Each label's scores, the commonest label first."""
        true, predicted, hits = np.split(self.counts.sum(axis=0), 3)
        scores = {
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, true),
            "f1": ratio(2 * hits, true + predicted),
        }
        return {
            self.labels[i]: {**{name: float(values[i]) for name, values in scores.items()}, "support": int(true[i])}
            for i in np.argsort(-true, kind="stable")
        }

    def details(self) -> dict[str, Any]:
        lengths = [document.words for document in self.cases.instances]
        per_class = dict(list(self.per_class().items())[:_REPORTED_LABELS])
        return {"by_length": self.by_length(lengths, "micro_f1"), "per_class": per_class}


class MultilabelEvaluator(LabelEvaluator):
    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        own = spellings(manifest, "labels", set(count_labels(rows["label"])), "labels")
        return rows.assign(label=[packed(own[label] for label in unpacked(cell)) for cell in rows["label"]])

    def diagnose(self, unseen: Unseen, cases: EvaluationSet[Any], custom: CustomMetric | None) -> Diagnosis:
        """A row is wrong if a label is missing or surplus."""
        metrics, card = score_bundle(unseen.bundles[0], cases, custom)
        assert isinstance(card, MultilabelScorecard)
        wrong = [case for case, chosen in enumerate(card.chosen) if {*chosen} != {*cases.truth[case]}]
        truth, prediction = (["|".join(sorted(side[case])) for case in wrong] for side in (cases.truth, card.chosen))
        errors = error_table(unseen, wrong, truth=truth, prediction=prediction)
        return Diagnosis(metrics, {"per_class": card.per_class()}, errors)

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        # With a column for each label the target lists them all, and one more label breaks no caller.
        if any("," in (one.roles.target or "") for one in (new, old)):
            new = new.model_copy(update={"roles": new.roles.model_copy(update={"target": None})})
        yield from super().input_changes(new, old)
        yield from pair_changes(new, old)
