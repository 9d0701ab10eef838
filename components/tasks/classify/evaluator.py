"""Compare classifiers, whose labels may be spelt differently."""

from collections.abc import Iterator

import pandas as pd

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.text.labels import have_none_in_common, spellings


class ClassifyEvaluator(RowEvaluator):
    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        own = spellings(manifest, "labels", {label for label in rows["label"] if label.strip()}, "labels")
        return rows.assign(label=[own.get(label, label) for label in rows["label"]])

    def spec_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        is_imported = any(one.family.startswith(IMPORTED_PREFIX) for one in (new, old))  # it takes one text or two
        if not is_imported and (pairs := new.spec["pairs"]) != old.spec["pairs"]:
            yield "it takes pairs, in place of one text" if pairs else "it takes one text, in place of pairs"

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        # One of them would score zero, so anything would beat it.
        if have_none_in_common(challenger.bundle.task.spec.labels, champion.bundle.task.spec.labels):
            yield "the two have no label in common"
