"""The report's charts, as SVG. Their text stays text, so the browser supplies the glyphs of any language."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from seqarena.pipelines.search.records import Trial

P = ParamSpec("P")

_WINNER, _NAIVE, _OTHER, _INK = "#0b6e99", "#d9822b", "#8a94a0", "#1f2933"
_WIDTH = 9.0
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a label such as $5 is not a formula
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _svg(draw: Callable[P, Figure]) -> Callable[P, Markup]:
    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> Markup:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            out = io.StringIO()
            draw(*args, **kwargs).savefig(
                out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
            )
        return Markup(out.getvalue()[out.getvalue().index("<svg") :])  # matplotlib has escaped the text in it

    return drawn


def _colour(family: str, result: Mapping[str, Any]) -> str:
    return {result["comparison"]["baseline"]: _NAIVE, result["winner"]["family"]: _WINNER}.get(family, _OTHER)


def _short(family: str) -> str:
    return family.rsplit("/", 1)[-1][:28]


@_svg
def scores(result: Mapping[str, Any]) -> Figure:
    """Each family's test score with its interval, beside the validation score that ranked it."""
    rows, metric = result["leaderboard"][::-1], result["metric"]
    figure = Figure(figsize=(_WIDTH, 0.9 + 0.26 * len(rows)))
    axes = figure.subplots()
    for y, row in enumerate(rows):
        colour = _colour(row["family"], result)
        axes.plot(row["validation"][metric], y, "o", color=colour, markerfacecolor="white", zorder=3)
        if row["test_interval"]:
            axes.plot(row["test_interval"], [y, y], color=colour)
        if metric in (row["test"] or {}):
            axes.plot(row["test"][metric], y, "o", color=colour, zorder=4)
    axes.set_yticks(range(len(rows)), [_short(row["family"]) for row in rows])
    axes.set_xlabel(f"{metric}: validation (hollow), and test with its 95% interval (solid)")
    axes.grid(axis="x", alpha=0.25)
    return figure


@_svg
def score_against_latency(result: Mapping[str, Any]) -> Figure:
    figure = Figure(figsize=(_WIDTH, 3.8))
    axes, metric = figure.subplots(), result["metric"]
    for index, row in enumerate(result["leaderboard"]):
        colour = _colour(row["family"], result)
        point = (max(row["latency_ms"], 1e-3), row["validation"][metric])
        # Close scores would pile their names up, so a point shows its rank and the legend names it.
        axes.plot(*point, "o", color=colour, markersize=12, alpha=0.9, label=f"{index + 1}  {_short(row['family'])}")
        axes.annotate(str(index + 1), point, ha="center", va="center_baseline", color="white", fontsize=7)
    axes.set(xscale="log", xlabel="milliseconds for one input", ylabel=f"validation {metric}")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside right upper", markerscale=0.5)
    return figure


@_svg
def loss_curves(trials: Sequence[Trial]) -> Figure:
    columns = min(len(trials), 4)
    rows = -(-len(trials) // columns)
    figure = Figure(figsize=(_WIDTH, 0.3 + (1.9 if rows > 1 else 2.4) * rows))
    for index, trial in enumerate(trials):
        assert trial.history
        axes, curve = figure.add_subplot(rows, columns, index + 1), trial.history.curve
        epochs = [point.epoch for point in curve]
        axes.plot(epochs, np.array([p.train_loss for p in curve], float), ".-", color=_OTHER, label="training")
        axes.plot(epochs, np.array([p.validation_loss for p in curve], float), ".-", color=_WINNER, label="validation")
        axes.axvline(trial.history.best.epoch, color=_INK, linestyle=":", linewidth=1, label="epoch kept")
        axes.set(title=_short(trial.order.family), xlabel="epoch")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


@_svg
def forecasts(windows: Sequence[Mapping[str, Any]], naive: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Figure:
    """Plot forecasts around the test window only. Over the whole history, any forecast of a price would look right."""
    figure = Figure(figsize=(_WIDTH, 0.4 + 2.5 * len(windows)))
    for index, (window, baseline) in enumerate(zip(windows, naive, strict=True)):
        axes, history = figure.add_subplot(len(windows), 1, index + 1), window["history"]
        whole = _time_axis(axes, [*history["time"], *window["time"]])
        times = whole[len(history["time"]) :]
        axes.plot(whole, np.array([*history["values"], *window["actual"]], float), color=_INK, label="actual")
        axes.fill_between(times, window["low"], window["high"], color=_WINNER, alpha=0.15, lw=0, label="80% interval")
        if names[0] != names[1]:
            axes.plot(times, baseline["forecast"], "--", color=_NAIVE, linewidth=1.2, label=names[1])
        axes.plot(times, window["forecast"], ".-", color=_WINNER, linewidth=1.2, markersize=3, label=_short(names[0]))
        axes.set_title(window["id"][:80], loc="left")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


@_svg
def error_by_step(errors: Mapping[str, Sequence[float | None]], result: Mapping[str, Any]) -> Figure:
    figure = Figure(figsize=(_WIDTH, 2.4))
    axes = figure.subplots()
    for family, steps in errors.items():
        axes.plot(range(1, len(steps) + 1), np.array(steps, float), ".-", color=_colour(family, result), label=family)
    axes.set(xlabel="steps ahead", ylabel="mean scaled error", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def _time_axis(axes: Axes, times: Sequence[str | int]) -> Any:
    if isinstance(times[0], int):
        return np.array(times)
    axes.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return pd.to_datetime(list(times), format="ISO8601").to_numpy()
