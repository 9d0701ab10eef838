"""Entity-level precision, recall and F1, as conlleval and seqeval define them, and comparing two taggers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.evaluator import Diagnosis, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.labelling.spellings import have_none_in_common, spellings
from seqarena.components.splitting.evaluator import RowEvaluator, error_table
from seqarena.components.tasks.tag.schema import Tags

_SHOWN_TYPES = 100


class TagScorecard(CountScorecard):
    """Counts each sentence's true entities, its predicted ones, and those whose type and both ends agree."""

    def __init__(self, predicted: Sequence[Tags], truth: Sequence[Tags]) -> None:
        self.lengths = [len(tags) for tags in truth]
        pairs = ((set(entities(true)), set(entities(given))) for true, given in zip(truth, predicted, strict=True))
        self.entities = [(true, given, true & given) for true, given in pairs]
        super().__init__(np.reshape([list(map(len, row)) for row in self.entities], (len(truth), 3)))

    def measure(self, totals: Floats) -> dict[str, Floats]:
        true, predicted, hits = np.moveaxis(totals, -1, 0)
        return {
            "f1": ratio(2 * hits, true + predicted),
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, true),
        }

    def details(self) -> dict[str, Any]:
        true, given, hits = (Counter(kind for row in self.entities for kind, _, _ in row[i]) for i in range(3))
        by_type = []
        for kind in sorted(true | given, key=lambda kind: (-true[kind], kind))[:_SHOWN_TYPES]:
            scores = self.measure(np.array([true[kind], given[kind], hits[kind]], dtype=np.float64))
            by_type.append({"type": kind, "count": true[kind], **{name: float(v) for name, v in scores.items()}})
        return {"by_length": self.by_length(self.lengths, "f1"), "by_type": by_type}


class TagEvaluator(RowEvaluator):
    """Allows for entity types that are spelt differently."""

    lists_errors = True

    def diagnose(self, unseen: Unseen, cases: EvaluationSet[Any], custom: CustomMetric | None) -> Diagnosis:
        """A sentence is wrong if any of its entities is. The table has the true and the predicted ones as text."""
        predictions = self.predict(unseen, bundle := unseen.bundles[0], cases)
        predicted = [one["tags"] for one in predictions]
        wrong = [case for case, tags in enumerate(predicted) if entities(tags) != entities(cases.truth[case])]

        def written(tags: Sequence[Tags], case: int) -> str:
            words = cases.instances[case].tokens
            return "; ".join(f"{kind}: {' '.join(words[start:end])}" for kind, start, end in entities(tags[case]))

        truth, prediction = ([written(tags, case) for case in wrong] for tags in (cases.truth, predicted))
        metrics = bundle.task.with_metric(custom).score_predictions(predictions, cases).metrics
        return Diagnosis(metrics, errors=error_table(unseen, wrong, truth=truth, prediction=prediction))

    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        found = {kind for tags in rows["tags"] for kind, _, _ in entities(tags)}
        own = spellings(manifest, "types", found, "entity types")
        renamed = [[tag if tag == OUTSIDE else tag[:2] + own[tag[2:]] for tag in tags] for tags in rows["tags"]]
        return rows.assign(tags=renamed)

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        if have_none_in_common(new.spec["types"], old.spec["types"]):
            yield "the two have no entity types in common"
