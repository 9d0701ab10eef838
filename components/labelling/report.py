"""The sections of a classifier's report, and its drift signal."""

from collections.abc import Iterator
from typing import Any

from seqarena.components.base.phrases import format_number
from seqarena.components.core.task import Prediction
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.labelling.drift import LabelMix


class LabelReport(Report):
    def sections(self) -> Iterator[Section]:
        if own := self.winner_details:
            labels, counts = own["confusion"]["labels"], own["confusion"]["counts"]
            rows = [{"": true, **dict(zip(labels, row, strict=True))} for true, row in zip(labels, counts, strict=True)]
            text = (
                "Rows are true labels and columns are predictions. "
                f"The scores' expected calibration error is {format_number(own['calibration_error'])}."
            )
            yield Section("Confusion on the test part", text, rows, style="counts")
        yield from super().sections()


class PredictedLabels(LabelMix):
    @staticmethod
    def labels_of(truth: str) -> list[str]:
        return [truth]

    def read(self, instance: Any, prediction: Prediction) -> list[str]:
        return [prediction["label"]]
