"""The report's sections on predicted numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from seqarena.components.base.phrases import format_number
from seqarena.components.evaluation.report import OTHER_COLOR, WINNER_COLOR, Report, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def target_findings(targets: ArrayLike) -> dict[str, Any]:
    """The `Prepared.findings` of a data set's `targets`, among which NaN stands for none."""
    values = np.asarray(targets, dtype=np.float64)
    values = values[~np.isnan(values)]
    spread = {"min": values.min(), "median": np.median(values), "max": values.max()}
    figures = {**spread, "mean": values.mean(), "std": values.std()}
    return {"target_values": {name: float(figure) for name, figure in figures.items()}}


class RegressionReport(Report):
    @staticmethod
    def data_sections(outline: Mapping[str, Any]) -> Iterator[Section]:
        if figures := outline.get("target_values"):
            yield Section("Target", rows=[{name: format_number(value) for name, value in figures.items()}])

    def sections(self) -> Iterator[Section]:
        if own := self.winner_details:
            text = (
                "Each point is a test case, and a perfect model would put all of them on the line. "
                "A positive bias means that the predictions are too high."
            )
            rows = [
                {
                    "true value": f"{format_number(one['from'])} to {format_number(one['to'])}",
                    "cases": f"{one['count']:,}",
                    "bias": format_number(one["bias"]),
                    "mae": format_number(one["mae"]),
                }
                for one in own["by_value"]
            ]
            chart = partial(_scatter, own["points"])
            yield Section("Predicted against true, on the test part", text, rows, chart, question="error")
        yield from super().sections()


def _scatter(points: Mapping[str, Sequence[float]], figure: Figure) -> None:
    figure.set_figheight(3.6)
    axes, ends = figure.subplots(), [min(points["true"]), max(points["true"])]
    axes.plot(ends, ends, color=OTHER_COLOR, linewidth=1)
    axes.scatter(points["true"], points["predicted"], s=10, alpha=0.5, color=WINNER_COLOR, linewidths=0)
    axes.set(xlabel="true", ylabel="predicted")
