"""The charts of every report, as SVG. Their text stays text, so the browser supplies the glyphs of any language."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from seqarena.components.evaluation.report import INK_COLOR, NAIVE_COLOR, OTHER_COLOR, WINNER_COLOR, short_name
from seqarena.pipelines.search.records import Trial

_WIDTH = 5.6  # inches. Its text is legible at a phone's width, and not too large at a laptop's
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


def svg(draw: Callable[[Figure], None]) -> Markup:
    """The chart that `draw` puts on a figure as wide as the page."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(figure := Figure(figsize=(_WIDTH, 3.8)))
        out = io.StringIO()
        figure.savefig(out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Markup(out.getvalue()[out.getvalue().index("<svg") :])  # matplotlib has escaped the text in it


def _colour(family: str, result: Mapping[str, Any]) -> str:
    return {result["comparison"]["baseline"]: NAIVE_COLOR, result["winner"]["family"]: WINNER_COLOR}.get(
        family, OTHER_COLOR
    )


def scores(result: Mapping[str, Any], figure: Figure) -> None:
    """Each family's test score with its interval, beside the validation score that ranked it."""
    rows, metric = result["leaderboard"][::-1], result["metric"]
    figure.set_figheight(0.8 + 0.2 * len(rows))
    axes = figure.subplots()
    for y, row in enumerate(rows):
        colour = _colour(row["family"], result)
        axes.plot(row["validation"][metric], y, "o", color=colour, markerfacecolor="white", zorder=3)
        if row["test_interval"]:
            axes.plot(row["test_interval"], [y, y], color=colour)
        if metric in (row["test"] or {}):
            axes.plot(row["test"][metric], y, "o", color=colour, zorder=4)
    axes.set_yticks(range(len(rows)), [short_name(row["family"]) for row in rows])
    axes.set_xlabel(f"{metric}: validation (hollow), test and its 95% interval")
    axes.grid(axis="x", alpha=0.25)


def latency(result: Mapping[str, Any], figure: Figure) -> None:
    axes, metric = figure.subplots(), result["metric"]
    for index, row in enumerate(result["leaderboard"]):
        colour = _colour(row["family"], result)
        point = (max(row["latency_ms"], 1e-3), row["validation"][metric])
        # Close scores would pile their names up, so a point shows its rank and the legend names it.
        axes.plot(
            *point, "o", color=colour, markersize=12, alpha=0.9, label=f"{index + 1}  {short_name(row['family'])}"
        )
        axes.annotate(str(index + 1), point, ha="center", va="center_baseline", color="white", fontsize=7)
    axes.set(xscale="log", xlabel="milliseconds for one input", ylabel=f"validation {metric}")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.set_figheight(2.6 + 0.06 * len(result["leaderboard"]))
    figure.legend(loc="outside lower center", markerscale=0.5, ncols=3, columnspacing=1)


def losses(trials: Sequence[Trial], figure: Figure) -> None:
    columns = min(len(trials), 3)
    rows = -(-len(trials) // columns)
    figure.set_figheight(0.3 + 1.6 * rows)
    for index, trial in enumerate(trials):
        assert trial.history
        axes, curve = figure.add_subplot(rows, columns, index + 1), trial.history.curve
        epochs = [point.epoch for point in curve]
        axes.plot(epochs, np.array([p.train_loss for p in curve], float), ".-", color=OTHER_COLOR, label="training")
        axes.plot(
            epochs, np.array([p.validation_loss for p in curve], float), ".-", color=WINNER_COLOR, label="validation"
        )
        axes.axvline(trial.history.best.epoch, color=INK_COLOR, linestyle=":", linewidth=1, label="epoch kept")
        axes.set(title=short_name(trial.order.family)[:20], xlabel="epoch")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
