"""The task's section of the report, and its drift signal."""

from collections.abc import Iterator
from typing import Any

from seqarena.components.core.task import Prediction
from seqarena.components.data.values.tagging_schemes import entities
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.labelling.drift import LabelMix


class TagReport(Report):
    def sections(self) -> Iterator[Section]:
        if own := self.winner_details:
            yield Section("Entities by type, on the test part", rows=own["by_type"], question="failures")
        yield from super().sections()


class PredictedEntities(LabelMix):
    @staticmethod
    def labels_of(truth: list[str]) -> list[str]:
        return [kind for kind, _, _ in entities(truth)]

    def read(self, instance: Any, prediction: Prediction) -> list[str]:
        return [found["type"] for found in prediction["entities"]]
