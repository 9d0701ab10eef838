"""Compare taggers, whose entity types may be spelt differently."""

from collections.abc import Iterator

import pandas as pd

from seqarena.components.core.bundle import Manifest
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.text.labels import have_none_in_common, spellings


class TagEvaluator(RowEvaluator):
    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        found = {kind for tags in rows["tags"] for kind, _, _ in entities(tags)}
        own = spellings(manifest, "types", found, "entity types")
        renamed = [[tag if tag == OUTSIDE else tag[:2] + own[tag[2:]] for tag in tags] for tags in rows["tags"]]
        return rows.assign(tags=renamed)

    def spec_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        if have_none_in_common(new.spec["types"], old.spec["types"]):
            yield "the two have no entity types in common"
