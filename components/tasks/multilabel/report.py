"""The task's section of the report, and its drift signal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seqarena.components.base.phrases import format_number
from seqarena.components.core.task import Prediction
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.labelling.drift import LabelMix
from seqarena.components.labelling.report import weakest_section
from seqarena.components.labelling.scorecard import weakest


class MultilabelReport(Report):
    @staticmethod
    def findings(calibration: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
        return {"thresholds": calibration["thresholds"]} if "thresholds" in calibration else {}

    @staticmethod
    def evaluation_sections(details: Mapping[str, Any]) -> Iterator[Section]:
        yield weakest_section(details["per_class"])

    def sections(self) -> Iterator[Section]:
        if per_class := self.winner_details.get("per_class"):
            thresholds = self.result.get("thresholds", {})
            rows = [
                {
                    "label": label,
                    "cases": f"{scores['support']:,}",
                    **{name: format_number(scores[name]) for name in ("precision", "recall", "f1")},
                    "threshold": format_number(thresholds.get(label)),
                }
                for label, scores in weakest(per_class, len(per_class)).items()
            ]
            text = (
                "The weakest come first. A text gets a label when its score reaches the threshold, which was fitted on "
                "the validation part."
            )
            yield Section("Each label, on the test part", text, rows, question="failures")
        yield from super().sections()


class PredictedLabelSets(LabelMix):
    nothing = "No label"

    @staticmethod
    def labels_of(truth: Sequence[str]) -> list[str]:
        return list(truth)

    def read(self, instance: Any, prediction: Prediction) -> list[str]:
        return list(prediction["labels"])
