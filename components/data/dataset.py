"""What the reader is told about a file, and what it hands on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from seqarena.components.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

TransformName = Literal[
    "auto",
    "none",
    "log",
    "diff",
    "log_return",
    "seasonal_diff",
    "log_seasonal_diff",
    "diff_seasonal_diff",
    "log_diff_seasonal_diff",
]


class Roles(Settings):
    """Which of the user's columns play which part. None is not given, or not used by the task."""

    target: str | None = None
    time: str | None = None
    id: str | None = None
    text_column: str | None = None
    text_pair_column: str | None = None


class ReadOptions(Roles):
    """Everything that settles how a file is read. What is left out is inferred, and the guess is printed."""


class SplitOptions(Settings):
    """How the rows become a learning problem."""

    horizon: int | None = Field(None, ge=1)
    season: int | None = Field(None, ge=1)
    transform: TransformName = "auto"
    test_size: float | None = Field(None, ge=0)
    """A fraction below 1, else a count: rows of text, or steps of each series. 0 keeps no test part."""

    @field_validator("test_size")
    @classmethod
    def _is_a_fraction_or_a_count(cls, size: float | None) -> float | None:
        if size is not None and size > 1 and size != int(size):
            raise ValueError("give a fraction below 1 or a whole number")
        return size


@dataclass(frozen=True)
class Dataset:
    """A user's file as the canonical table of its task.

    Every table has `line`, the row's 1-based place in the file, for messages. The other columns are:

    - `forecast`: `id` (str), `time` (datetime64, or int64 step numbers) and `value` (float64, NaN where missing),
      sorted by time within each series, series in order of first appearance.
    - `classify`: `text`, `label` and, for sentence pairs, `text_pair` (all str; an empty cell is "").
    - `tag`: `tokens` and `tags` (lists of str, one sentence a row; tags in IOB2).
    """

    task: str
    frame: pd.DataFrame
    roles: Roles
    """The columns that were used, given or guessed."""
    columns: list[str]
    """The file's own headers."""
    rows: int
    """The file's data rows, those with a missing value too; sentences for `tag`."""
    frequency: str | None = None
    """The pandas alias of the series' step ("MS", "B", "h"); None for step numbers and for text."""
    notes: list[str] = field(default_factory=list)
    """Each guess that the reader made, as a sentence."""
    warnings: list[str] = field(default_factory=list)
