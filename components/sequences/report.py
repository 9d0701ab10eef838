"""The report's chart of some held-out sequences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.report import WINNER_COLOR, Report, Section
from seqarena.components.sequences.values import unpacked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 8
"""The sequences in one panel."""

_MOST_GROUPS, _MOST_CHANNELS, _MOST_POINTS = 6, 3, 200
_TITLE_LENGTH = 16


class SequenceReport(Report):
    """List it after the report of the task's kind of target."""

    @staticmethod
    def groups(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The `rows` of each column of the chart, by its title, the most important first."""
        raise NotImplementedError

    def sections(self) -> Iterator[Section]:
        groups = self.groups(self.held_out())
        if shown := {title: unpacked(rows[:SHOWN]) for title, rows in list(groups.items())[:_MOST_GROUPS]}:
            text = f"Each panel has up to {SHOWN} sequences, by step, and each row of panels is one channel."
            if len(shown) < len(groups):
                text += f" The columns are the commonest {len(shown)} of {len(groups):,}."
            if (channels := next(iter(shown.values()))[0].shape[1]) > _MOST_CHANNELS:
                text += f" The rows are the first {_MOST_CHANNELS} of {channels:,} channels."
            yield Section("Held-out sequences", text, chart=partial(_draw, shown, min(channels, _MOST_CHANNELS)))
        yield from super().sections()


def _draw(groups: Mapping[str, Sequence[Floats]], channels: int, figure: Figure) -> None:
    figure.set_figheight(0.7 + 1.3 * channels)
    panels = figure.subplots(channels, len(groups), sharex=True, sharey="row", squeeze=False)
    for column, (title, sequences) in zip(panels.T, groups.items(), strict=True):
        column[0].set_title(title[:_TITLE_LENGTH], fontsize="medium", parse_math=False)
        for values in sequences:
            steps = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
            for channel, axes in enumerate(column):
                axes.plot(steps, values[steps, channel], color=WINNER_COLOR, alpha=0.5, linewidth=0.8)
    for channel, axes in enumerate(panels[:, 0], 1):
        axes.set_ylabel(f"channel {channel}")
