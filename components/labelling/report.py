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
_READABLE_MATRIX, _MOST_LABELS = 12, 500  # labels
_MERGING = (
    "The first pairs are the ones to merge, if their examples mean the same to you. If they do not, give those labels "
    "more examples, and check the ones that they have. A label's mistakes are its rows that got the other label, and "
    "its example is the one of which the model was surest. The points are those of accuracy."
)
_BY_LABEL = (
    "The weakest come first. Recall is the share of a label's rows that the model found, precision the share of its "
    "answers with that label that were right, and F1 combines the two."
)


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
            text = (
                "If the model labels only the rows of which it is surest, and a person takes the rest, it is right "
                "more often. Coverage is the share of rows that it labels, and precision the share of those that it "
                "gets right. --min-precision fits such a confidence on validation. "
                f"The scores' expected calibration error is {format_number(own['calibration_error'])}."
            )
            chart = partial(_draw_coverage, own["risk_coverage"], own.get(ABSTENTION))
            rows = _coverage_rows(own["risk_coverage"])
            yield Section("Precision against coverage, on the test part", text, rows, chart, question="error")
            yield from _label_sections(own)
        yield from super().sections()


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


def _label_sections(own: Mapping[str, Any]) -> Iterator[Section]:
    per_class = own["per_class"]
    if own["pairs"]:
        rows = [_confused_row(pair, per_class) for pair in own["pairs"]]
        yield Section("Most confused labels, on the test part", _MERGING, rows, style="samples", question="failures")
    is_many = len(per_class) > _READABLE_MATRIX
    chart = partial(_draw_labels, sorted(one["f1"] for one in per_class.values())) if is_many else None
    text = _BY_LABEL
    if len(per_class) > _MOST_LABELS:
        text += f" These are {_MOST_LABELS} of {len(per_class):,}; seqarena evaluate --json lists them all."
    rows = _label_rows(weakest(per_class, _MOST_LABELS))
    yield Section("Scores by label, on the test part", text, rows, chart, question="failures")
    if not is_many:
        labels, counts = own["confusion"]["labels"], own["confusion"]["counts"]
        matrix = [{"": true, **dict(zip(labels, row, strict=True))} for true, row in zip(labels, counts, strict=True)]
        text = "Rows are true labels and columns are predictions."
        yield Section("Confusion on the test part", text, matrix, style="counts", question="failures")


def _confused_row(pair: Mapping[str, Any], per_class: Mapping[str, Mapping[str, float]]) -> dict[str, str]:
    labels, mistakes = pair["labels"], pair["mistakes"]
    rows, every = (sum(per_class[label]["support"] for label in chosen) for chosen in (labels, per_class))
    cells = {
        "labels (mistakes)": "\n".join(
            f"{label}\xa0({count:,})" for label, count in zip(labels, mistakes, strict=True)
        ),
        "share of their rows": f"{sum(mistakes) / rows:.0%}",
        "points gained if merged": f"{100 * sum(mistakes) / every:.1f}",
    }
    examples = [f"{text} ({side})" for side, text in zip(("first", "second"), pair["examples"], strict=True) if text]
    return cells | ({"examples (true label)": "\n".join(examples)} if examples else {})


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
    return [{"truth": pair["truth"], "prediction": pair["prediction"], "rows": f"{pair['count']:,}"} for pair in pairs]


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
