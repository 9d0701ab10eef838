"""What the report and `evaluate` show of a classifier, and its drift signal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from seqarena.components.base.phrases import format_number
from seqarena.components.core.task import Prediction
from seqarena.components.evaluation.report import NAIVE_COLOR, WINNER_COLOR, Report, Section
from seqarena.components.labelling.abstention import ABSTENTION, describe_abstention
from seqarena.components.labelling.drift import LabelMix
from seqarena.components.labelling.schema import likeliest
from seqarena.components.labelling.scorecard import weakest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINTED = 10  # rows of a table in a terminal
_READABLE_MATRIX = 12  # labels


class LabelReport(Report):
    @staticmethod
    def findings(calibration: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
        test = details.get(ABSTENTION)
        return describe_abstention(dict(calibration), test and {k: v for k, v in test.items() if k != "min_confidence"})

    @staticmethod
    def evaluation_sections(details: Mapping[str, Any]) -> Iterator[Section]:
        yield weakest_section(details["per_class"])
        if pairs := details["confusion"][:_PRINTED]:
            yield Section("Most confused", rows=_pair_rows(pairs))
        yield Section("Precision against coverage", rows=_coverage_rows(details["risk_coverage"]))

    def sections(self) -> Iterator[Section]:
        if own := self.winner_details:
            yield from self._labels(own)
            text = (
                "Precision is the share of right labels among the rows that have at least a confidence, and coverage "
                "the share of such rows. --min-precision fits a confidence on validation. "
                f"The scores' expected calibration error is {format_number(own['calibration_error'])}."
            )
            chart = partial(_draw_coverage, own["risk_coverage"], own.get(ABSTENTION))
            yield Section(
                "Precision against coverage, on the test part", text, _coverage_rows(own["risk_coverage"]), chart
            )
        yield from super().sections()

    @staticmethod
    def _labels(own: Mapping[str, Any]) -> Iterator[Section]:
        total, rows = len(own["f1_by_label"]), _label_rows(own["weakest"])
        text, chart = "The weakest come first.", None
        if total > len(rows):
            text = (
                f"The table has the weakest {len(rows)} of {total:,} labels; seqarena evaluate --json lists them all."
            )
            chart = partial(_draw_labels, own["f1_by_label"])
        yield Section("Scores by label, on the test part", text, rows, chart)
        if own["pairs"]:
            text = "An example is the mistake of which the model was surest." if own["pairs"][0]["example"] else ""
            yield Section("Most confused labels, on the test part", text, _pair_rows(own["pairs"]), style="samples")
        if total <= _READABLE_MATRIX:
            labels, counts = own["confusion"]["labels"], own["confusion"]["counts"]
            rows = [{"": true, **dict(zip(labels, row, strict=True))} for true, row in zip(labels, counts, strict=True)]
            text = "Rows are true labels and columns are predictions."
            yield Section("Confusion on the test part", text, rows, style="counts")


class PredictedLabels(LabelMix):
    @staticmethod
    def labels_of(truth: str) -> list[str]:
        return [truth]

    def read(self, instance: Any, prediction: Prediction) -> list[str]:
        return [likeliest(prediction)]  # the reference counts every validation row too


def weakest_section(per_class: dict[str, dict[str, float]]) -> Section:
    """The table of the weakest labels that `evaluate` prints."""
    part = f": the weakest {_PRINTED} of {len(per_class):,}; --json has all" if len(per_class) > _PRINTED else ""
    return Section(f"Scores by label{part}", rows=_label_rows(weakest(per_class, _PRINTED)))


def _label_rows(per_class: Mapping[str, Mapping[str, float]]) -> list[dict[str, str]]:
    return [
        {
            "label": label,
            **{name: format_number(one[name]) for name in ("precision", "recall", "f1")},
            "rows": f"{one['support']:,}",
        }
        for label, one in per_class.items()
    ]


def _pair_rows(pairs: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    return [
        {"truth": pair["truth"], "prediction": pair["prediction"], "rows": f"{pair['count']:,}"}
        | ({"example": pair["example"]} if pair.get("example") else {})
        for pair in pairs
    ]


def _coverage_rows(points: Sequence[Mapping[str, float]]) -> list[dict[str, str]]:
    return [
        {
            "min_confidence": format_number(point["min_confidence"]),
            "coverage": f"{point['coverage']:.0%}",
            "precision": f"{point['precision']:.1%}",
        }
        for point in points[:: -2 if len(points) > _PRINTED else -1]
    ]


def _draw_labels(f1: Sequence[float], figure: Figure) -> None:
    figure.set_figheight(2.4)
    axes = figure.subplots()
    axes.stairs(f1, fill=True, color=WINNER_COLOR)
    axes.set(xlabel="labels, from the weakest to the strongest", ylabel="F1", xlim=(0, len(f1)), ylim=(0, 1))


def _draw_coverage(points: Sequence[Mapping[str, float]], own: Mapping[str, Any] | None, figure: Figure) -> None:
    figure.set_figheight(2.8)
    axes = figure.subplots()
    axes.plot([one["coverage"] for one in points], [one["precision"] for one in points], ".-", color=WINNER_COLOR)
    if own and own["answered"]:
        axes.plot(own["coverage"], own["precision"], "o", color=NAIVE_COLOR, label="the model's min_confidence")
        axes.legend(frameon=False)
    axes.set(xlabel="coverage", ylabel="precision", xlim=(0, 1.02))
