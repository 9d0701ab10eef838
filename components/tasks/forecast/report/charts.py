"""The charts of forecasts on the test part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seqarena.components.evaluation.report import INK_COLOR, NAIVE_COLOR, WINNER_COLOR, short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Windows = Sequence[Mapping[str, Any]]


def draw_windows(winner: str, windows: Windows, baselines: Mapping[str, Windows], figure: Figure) -> None:
    """A panel for each of the `winner`'s windows, with the forecasts of the `baselines` on the same ones."""
    figure.set_figheight(0.4 + 1.7 * len(windows))
    for index, window in enumerate(windows):
        axes, history = figure.add_subplot(len(windows), 1, index + 1), window["history"]
        whole = _time_axis(axes, [*history["time"], *window["time"]])
        times, actual = whole[len(history["time"]) :], np.array([*history["values"], *window["actual"]], float)
        axes.plot(whole, actual, color=INK_COLOR, lw=1, label="actual")
        band = window["low"], window["high"]
        axes.fill_between(times, *band, color=WINNER_COLOR, alpha=0.15, lw=0, label="80% interval")
        for name, theirs in baselines.items():
            axes.plot(times, theirs[index]["forecast"], "--", color=NAIVE_COLOR, lw=1, label=name)
        axes.plot(times, window["forecast"], ".-", color=WINNER_COLOR, lw=1, ms=2, label=short_name(winner))
        axes.set_title(window["id"][:60], loc="left")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4, columnspacing=1)


def draw_steps(details: Mapping[str, Any], naive: str, winner: str, figure: Figure) -> None:
    figure.set_figheight(2.2)
    axes = figure.subplots()
    for family, color in {naive: NAIVE_COLOR, winner: WINNER_COLOR}.items():
        errors = np.array(details[family]["by_step"], float)
        axes.plot(range(1, len(errors) + 1), errors, ".-", color=color, label=family)
    axes.set(xlabel="steps ahead", ylabel="mean scaled error", ylim=(0, None))
    axes.locator_params("x", integer=True)
    axes.legend()


def _time_axis(axes: Axes, times: Sequence[str | int]) -> Any:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if isinstance(times[0], int):
        return np.array(times)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    return pd.to_datetime(list(times), format="ISO8601").to_numpy()
