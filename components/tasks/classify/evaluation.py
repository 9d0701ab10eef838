"""What scoring a classifier of texts adds to scoring any labels."""

from collections.abc import Iterator
from typing import Any

from seqarena.components.base.phrases import shortened
from seqarena.components.core.bundle import Manifest
from seqarena.components.labelling.evaluator import LabelEvaluator
from seqarena.components.labelling.scorecard import LabelScorecard
from seqarena.components.text.documents import pair_changes

_EXAMPLE_CHARACTERS = 200


class ClassifyScorecard(LabelScorecard):
    def example(self, case: int) -> str:
        document = self.cases.instances[case]
        return "\n".join(shortened(text, _EXAMPLE_CHARACTERS) for text in (document.text, document.text_pair) if text)

    def details(self) -> dict[str, Any]:
        lengths = [document.words for document in self.cases.instances]
        return {"by_length": self.by_length(lengths, "accuracy"), **super().details()}


class ClassifyEvaluator(LabelEvaluator):
    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        yield from pair_changes(new, old)
