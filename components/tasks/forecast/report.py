"""The task's sections of the report, and the tables that `inspect` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import format_number
from seqarena.components.evaluation.report import INK_COLOR, NAIVE_COLOR, WINNER_COLOR, Report, Section, short_name
from seqarena.components.tasks.forecast.reconciliation.coherence import RECONCILIATION

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PRETRAINED_FAMILIES = ("chronos", "timesfm")
_PRETRAINED = (
    "Caution: {}{} was pretrained on public data sets. If this data is public, it may have seen the test part, "
    "and its scores would then promise more than new data will give."
)
_WINDOWS = (
    "Each forecast starts from the actual history at its origin. Only the test window is drawn, beside the naive "
    "baseline: over a whole history, a forecast that merely repeats the last value looks right too."
)
_INTERVALS = (
    "Coverage is the share of actual values inside the 80% interval, and should be near 0.8. The weighted quantile "
    "loss, wql, scores all the quantiles; lower is better."
)
_LEVELS = "The winner's forecasts, reconciled by {} so that the means of each level add up to the total."
_STATIONARITY = (
    "Tested on each series' training part. A small ADF p speaks for a stationary series, and a small KPSS p against "
    "one. Neural families learn on the transformed series, and answer in its original units."
)


class ForecastReport(Report):
    @staticmethod
    def data_sections(outline: Mapping[str, Any]) -> Iterator[Section]:
        if series := outline.get("series"):
            yield Section("Stationarity", _STATIONARITY, [*map(_series_row, series)])
        if covariates := outline.get("covariates"):
            yield Section("Covariates", rows=[*map(_covariate_row, covariates)])

    @staticmethod
    def findings(calibration: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
        if (chosen := calibration.get(RECONCILIATION)) is None:
            return {}
        scores = ", ".join(f"{method} {format_number(score)}" for method, score in chosen["methods"].items())
        note = f"The hierarchy is reconciled by {chosen['method']}, going by validation {chosen['metric']}: {scores}."
        return {"hierarchy": {**chosen, "test": details.get("by_level")}, "notes": [note]}

    def sections(self) -> Iterator[Section]:
        own, winner = self.winner_details, self.result["winner"]
        for family in [name for name in winner["members"] or [self.winner] if name in _PRETRAINED_FAMILIES]:
            role = ", a member of the winning ensemble," if winner["members"] else ""
            yield Section(text=_PRETRAINED.format(family, role), style="caution", above_leaderboard=True)
        if own.get("windows"):
            yield Section("Forecasts on the test window", _WINDOWS, chart=self._draw_windows, above_leaderboard=True)
        part = "test" if winner["test"] else "validation"
        rows = [
            {"family": row["family"], **{name: (row[part] or {}).get(name) for name in ("coverage", "wql")}}
            for row in self.result["leaderboard"]
        ]
        yield Section(f"Intervals, on the {part} part", _INTERVALS, rows)
        if hierarchy := self.result.get("hierarchy"):
            shown = dict.fromkeys([self.result["metric"], "mase", "wape", "bias", "coverage"])
            rows = [
                {"level": row["level"], "series": f"{row['series']:,}", **{name: row.get(name) for name in shown}}
                for row in hierarchy[part]
            ]
            yield Section(f"Scores by level, on the {part} part", _LEVELS.format(hierarchy["method"]), rows)
        if len(own.get("by_step", [])) > 1:
            yield Section("Error by horizon step", chart=self._draw_steps)
        if len(worst := own.get("worst", [])) > 1:
            yield Section("The hardest series", rows=[{"series": one["id"], "test mase": one["mase"]} for one in worst])

    def _draw_windows(self, figure: Figure) -> None:
        windows, naive = self.winner_details["windows"], self.result["comparison"]["baseline"]
        figure.set_figheight(0.4 + 2.5 * len(windows))
        for index, (window, baseline) in enumerate(zip(windows, self.details[naive]["windows"], strict=True)):
            axes, history = figure.add_subplot(len(windows), 1, index + 1), window["history"]
            whole = _time_axis(axes, [*history["time"], *window["time"]])
            times = whole[len(history["time"]) :]
            axes.plot(whole, np.array([*history["values"], *window["actual"]], float), color=INK_COLOR, label="actual")
            band = window["low"], window["high"]
            axes.fill_between(times, *band, color=WINNER_COLOR, alpha=0.15, lw=0, label="80% interval")
            if naive != self.winner:
                axes.plot(times, baseline["forecast"], "--", color=NAIVE_COLOR, lw=1.2, label=naive)
            axes.plot(times, window["forecast"], ".-", color=WINNER_COLOR, lw=1.2, ms=3, label=short_name(self.winner))
            axes.set_title(window["id"][:80], loc="left")
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)

    def _draw_steps(self, figure: Figure) -> None:
        figure.set_figheight(2.4)
        axes = figure.subplots()
        for family, color in {self.result["comparison"]["baseline"]: NAIVE_COLOR, self.winner: WINNER_COLOR}.items():
            errors = np.array(self.details[family]["by_step"], float)
            axes.plot(range(1, len(errors) + 1), errors, ".-", color=color, label=family)
        axes.set(xlabel="steps ahead", ylabel="mean scaled error", ylim=(0, None))
        axes.locator_params("x", integer=True)
        axes.legend()


def _time_axis(axes: Axes, times: Sequence[str | int]) -> Any:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if isinstance(times[0], int):
        return np.array(times)
    axes.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return pd.to_datetime(list(times), format="ISO8601").to_numpy()


def _series_row(series: Mapping[str, Any]) -> dict[str, str]:
    return {
        "series": series["id"],
        **{key: str(series[key]) for key in ("rows", "missing", "season")},
        "ADF p": _p_value(series["adf_p"]),
        "KPSS p": _p_value(series["kpss_p"]),
        "transform": series["transform"],
        "ADF p after": _p_value(series["adf_p_after"]),
        "KPSS p after": _p_value(series["kpss_p_after"]),
    }


def _covariate_row(covariate: Mapping[str, Any]) -> dict[str, str]:
    return {
        "covariate": covariate["name"],
        "kind": covariate["kind"],
        "holds": "numbers" if covariate["categories"] is None else f"words ({len(covariate['categories'])})",
        "missing": f"{covariate['missing']:.0%}",
    }


def _p_value(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
