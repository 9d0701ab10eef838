"""The task's sections of the report, and the tables that `inspect` prints."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from seqarena.components.base.phrases import format_amount, format_number
from seqarena.components.evaluation.report import Report, Section
from seqarena.components.tasks.forecast.reconciliation.coherence import RECONCILIATION
from seqarena.components.tasks.forecast.report.charts import draw_steps, draw_windows
from seqarena.components.tasks.forecast.report.future import future_sections, share
from seqarena.components.tasks.forecast.report.tables import errors_by_series

_CASE_COLUMNS = {"id": object, "origin": int, "actual": float, "size": float, "mean": float, "error": float}
_WORST_DRAWN = 2
_PRETRAINED_FAMILIES = ("chronos", "timesfm")
_PRETRAINED = (
    "Caution: {}{} was pretrained on public data sets. If this data is public, it may have seen the test part, "
    "and its scores would then promise more than new data will give."
)
_WINDOWS = (
    "These are the largest live series. Each forecast starts from the actual history at its origin. Only the test "
    "window is drawn, beside the naive baseline: over a whole history, repeating the last value looks right too."
)
_ERRORS = (
    "The error is that of a single step, as a share of the actual values (WAPE) and in your own units (MAE). A "
    "positive bias means that the forecasts were too high on the whole. The 80% interval should hold 80% of values."
)
_PROMISES = (
    "How often each of the winner's ranges held the actual value, and whether that is within chance of its promise."
)
_LEVELS = "The winner's forecasts, reconciled by {} so that the means of each level add up to the total."
_WORST = (
    "The live series whose errors were largest beside their own usual changes. A MASE above 1 is worse than repeating "
    "the last season was in training. Series that have ended or stopped selling are left out."
)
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
        winner = self.result["winner"]
        for family in [name for name in winner["members"] or [self.winner] if name in _PRETRAINED_FAMILIES]:
            role = ", a member of the winning ensemble," if winner["members"] else ""
            yield Section(text=_PRETRAINED.format(family, role), style="caution", question="use")
        cases = pd.DataFrame(self.winner_details.get("cases"), columns=[*_CASE_COLUMNS]).astype(_CASE_COLUMNS)
        yield from self._errors("test" if winner["test"] else "validation")
        if self.preview:
            yield from future_sections(self.preview, cases)
        yield from self._failures(cases)

    def _errors(self, part: str) -> Iterator[Section]:
        scores = {row["family"]: row[part] for row in self.result["leaderboard"]}
        rows = [{"model": f"{family}, {role}", **_error_cells(scores[family])} for family, role in self.roles.items()]
        yield Section(f"Errors on the {part} part", _ERRORS, rows, question="error")
        if hierarchy := self.result.get("hierarchy"):
            rows = [
                {"level": row["level"], "series": f"{row['series']:,}", **_error_cells(row)}
                | {self.result["metric"]: format_number(row.get(self.result["metric"]))}
                for row in hierarchy[part]
            ]
            text = _LEVELS.format(hierarchy["method"])
            yield Section(f"Scores by level, on the {part} part", text, rows, question="error")
        if checks := self.result["coverage"]:
            rows = [
                {"range": one["name"], "promised": share(one["promised"]), "held": share(one["observed"])}
                | {"as promised": "yes" if one["holds"] else "no"}
                for one in checks
            ]
            yield Section("Ranges on the test part", _PROMISES, rows, question="error")
        if windows := self.winner_details.get("windows"):
            naive = self.result["comparison"]["baseline"]
            baselines = {} if naive == self.winner else {naive: self.details[naive]["windows"]}
            chart = partial(draw_windows, self.winner, windows, baselines)
            yield Section("Forecasts on the test window", _WINDOWS, chart=chart, question="error")

    def _failures(self, cases: pd.DataFrame) -> Iterator[Section]:
        if worst := self.winner_details.get("worst"):
            errors = errors_by_series(cases).to_dict("index")
            rows = [
                {
                    "series": one["id"],
                    "MASE": format_number(one["mase"]),
                    "error": share(errors[one["id"]]["test_step_error"]),
                    "bias": share(errors[one["id"]]["test_bias"], signed=True),
                }
                for one in worst
            ]
            chart = partial(draw_windows, self.winner, worst[:_WORST_DRAWN], {})
            yield Section("The hardest series", _WORST, rows, chart, style="series", question="failures")
        if len(self.winner_details.get("by_step", [])) > 1:
            steps = partial(draw_steps, self.details, self.result["comparison"]["baseline"], self.winner)
            yield Section("Error by horizon step", chart=steps, question="failures")


def _error_cells(scores: Mapping[str, Any]) -> dict[str, str]:
    nan = float("nan")
    return {
        "error": share(scores.get("wape", nan)),
        "in units": format_amount(scores["mae"]) if "mae" in scores else "-",
        "bias": share(scores.get("bias", nan), signed=True),
        "inside the 80% interval": share(scores.get("coverage", nan)),
    }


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
