"""The sections that a task adds to the report and to `inspect`, as plain data. `pipelines/report` lays them out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from seqarena.components.base.phrases import format_number

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

WINNER_COLOR, NAIVE_COLOR, OTHER_COLOR, INK_COLOR = "#0b6e99", "#d9822b", "#8a94a0", "#1f2933"


Question = Literal["use", "error", "predictions", "failures", "race", "data"]
"""The part of the report that a section is in: what to use, how wrong it will be, what it predicts, and so on."""


class Curve(NamedTuple):
    """One series' latest values, from the time `since`, and its predicted steps with their band."""

    id: str
    summary: str
    since: str
    past: Sequence[float | None]
    times: Sequence[str | int]
    mean: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]


class SeriesPicker(NamedTuple):
    """Curves of which the reader picks one to see. Their steps can be downloaded, and so can `table`."""

    curves: Sequence[Curve]
    table: pd.DataFrame


@dataclass(frozen=True)
class Section:
    """A heading and a paragraph, then a chart, a table or an attention map. Each part is optional."""

    title: str = ""
    text: str = ""
    rows: Sequence[Mapping[str, Any]] = ()
    """The rows of a table, keyed by their headings. All but the first few are folded away."""
    chart: Callable[[Figure], None] | None = None
    """Draws on an empty figure, and sets its height."""
    attention_on: object = None
    """An instance for which to draw the winner's attention."""
    picker: SeriesPicker | None = None
    style: Literal["plain", "samples", "counts", "series", "caution"] = "plain"
    """`samples` wraps long cells, and `counts` shades each cell by its share of the row. Under `series`, a row's
    first cell picks that series. `caution` frames the text."""
    question: Question = "predictions"


@dataclass(frozen=True)
class Report:
    """A finished run. A task extends the methods, whose defaults show the details that many tasks have."""

    result: Mapping[str, Any]
    """The result document."""
    details: Mapping[str, Any]
    """Each family's `Scorecard.details` on the test part, with the winner's `breakdown`. Empty if there is none."""
    held_out: Callable[[], pd.DataFrame]
    """Reads the test part, or the validation part if there is none."""
    preview: Any = None
    """What `Task.preview` gave."""

    @property
    def winner(self) -> str:
        return str(self.result["winner"]["family"])

    @property
    def winner_details(self) -> Mapping[str, Any]:
        return dict(self.details.get(self.winner, {}))

    @property
    def roles(self) -> dict[str, str]:
        """The winner and the families that it is compared with, each with words for its role."""
        roles = {self.winner: "the winner"}
        for key, role in (("comparison", "the naive baseline"), ("non_neural_comparison", "the best simple model")):
            if comparison := self.result[key]:
                roles.setdefault(comparison["baseline"], role)
        return roles

    @staticmethod
    def data_sections(outline: Mapping[str, Any]) -> Iterator[Section]:
        """Tables of the `Prepared.findings` in `outline`. `inspect` prints them too."""
        if labels := outline.get("labels"):
            yield Section("Labels", rows=[{"label": label, "count": f"{count:,}"} for label, count in labels.items()])

    @staticmethod
    def findings(calibration: Mapping[str, Any], details: Mapping[str, Any]) -> dict[str, Any]:
        """Further keys of the result, from the winner's `calibration` and its scorecard's details on the test part.

        `notes` and `warnings` join its own.
        """
        return {}

    @staticmethod
    def evaluation_sections(details: Mapping[str, Any]) -> Iterator[Section]:
        """Tables of the `Diagnosis.details`, for `evaluate` to print."""
        yield from ()

    def sections(self) -> Iterator[Section]:
        """What there is to show of the models."""
        if samples := self.winner_details.get("samples"):
            yield Section("Sample outputs, on the test part", rows=samples, style="samples")
        if self.winner_details.get("by_length"):
            rows = [self._by_length(row["family"]) for row in self.result["leaderboard"] if row["test"]]
            title = f"Test {next(iter(self.result['winner']['test']))} by input length"
            yield Section(title, rows=rows, question="failures")

    def _by_length(self, family: str) -> dict[str, str]:
        bins = self.details[family]["by_length"]
        scores = {f"{one['from']} to {one['to']} ({one['count']})": format_number(one["score"]) for one in bins}
        return {"words (cases)": short_name(family), **scores}


def short_name(family: str) -> str:
    """A family's name for a chart or a headline, without the folder or the owner of a pretrained model.

    The backbone in a registered Bundle goes by its model's name and version, since every such folder is called `model`.
    """
    if registered := re.search(r"([^/:]+)/(\d+)/bundle/model/?$", family):
        return f"{registered[1][:28]}/{registered[2]}"
    return family.rstrip("/").rsplit("/", 1)[-1][:32]
