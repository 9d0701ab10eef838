"""What scoring a classifier of texts adds to scoring any labels."""

from collections.abc import Iterator
from typing import Any

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX
from seqarena.components.data.values.words import count_words
from seqarena.components.labelling.evaluator import LabelEvaluator
from seqarena.components.labelling.scorecard import LabelScorecard


class ClassifyScorecard(LabelScorecard):
    def details(self) -> dict[str, Any]:
        lengths = [count_words(document.text) + count_words(document.text_pair) for document in self.cases.instances]
        return {"by_length": self.by_length(lengths, "accuracy"), **super().details()}


class ClassifyEvaluator(LabelEvaluator):
    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        is_imported = any(one.family.startswith(IMPORTED_PREFIX) for one in (new, old))  # it takes one text or two
        if not is_imported and (pairs := new.spec["pairs"]) != old.spec["pairs"]:
            yield "it takes pairs, in place of one text" if pairs else "it takes one text, in place of pairs"
