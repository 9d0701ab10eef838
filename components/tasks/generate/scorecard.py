"""Bits per byte, which means the same under every tokenizer."""

from collections.abc import Sequence
from typing import Any

from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.tasks.generate.schema import Prompt

_SHOWN_CHARACTERS = 200


class BitsScorecard(CountScorecard):
    """The bits and bytes of each passage. Passages are resampled whole: neighbouring bytes are not independent."""

    losses = ("bits_per_byte",)

    def __init__(self, predictions: Sequence[Prediction], cases: EvaluationSet[Prompt]) -> None:
        self.predictions, self.cases = predictions, cases
        super().__init__([[p["bits"], size] for p, size in zip(predictions, cases.truth, strict=True)])

    def measure(self, totals: Floats) -> dict[str, Floats]:
        return {"bits_per_byte": ratio(totals[..., 0], totals[..., 1])}

    def details(self) -> dict[str, Any]:
        return {
            "samples": [
                {"prompt": prompt.text[-_SHOWN_CHARACTERS:], "continuation": prediction["text"]}
                for prompt, prediction in zip(self.cases.instances, self.predictions, strict=True)
                if prompt.parameters
            ]
        }
