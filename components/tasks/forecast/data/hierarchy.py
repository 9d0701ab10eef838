"""The levels of a hierarchy of series, as a Bundle stores them."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from seqarena.components.base.settings import Settings

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

TOTAL, BOTTOM = "total", "bottom"


class Level(Settings):
    """Upper series that share no bottom series."""

    name: str
    series: tuple[str, ...]
    parents: tuple[int, ...]
    """For each bottom series, the index of the one in `series` that it lies under, or -1."""
    columns: tuple[str, ...] = ()
    """The user's columns whose values tell its series apart."""


class Hierarchy(Settings):
    """The bottom series, and the levels that sum them. The first level is the grand total."""

    bottom: tuple[str, ...]
    levels: tuple[Level, ...]
    formula: str | None = None
    """Such as region/store,category/item. None if the hierarchy was given as pairs."""
    labels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each column of the `formula`, its value in each bottom series."""
    max_lag: int = 0
    """A series whose last value lies more steps than this before the others' has ended."""
    ended: tuple[str, ...] = ()

    @cached_property
    def upper(self) -> dict[str, int]:
        """The row of each upper series in the `matrix`."""
        return {key: row for row, key in enumerate(key for level in self.levels for key in level.series)}

    @cached_property
    def lower(self) -> dict[str, int]:
        """The column of each bottom series in the `matrix`."""
        return {key: column for column, key in enumerate(self.bottom)}

    @cached_property
    def level_of(self) -> dict[str, str]:
        """The name of each series' level, from the total down."""
        return {key: level.name for level in self.levels for key in level.series} | dict.fromkeys(self.bottom, BOTTOM)

    @cached_property
    def matrix(self) -> "csr_matrix":
        """[upper, bottom]: the upper rows of the summing matrix."""
        from scipy import sparse

        blocks = []
        for level in self.levels:
            parents = np.array(level.parents)
            columns = np.flatnonzero(parents >= 0)
            entries = np.ones(len(columns)), (parents[columns], columns)
            blocks.append(sparse.csr_matrix(entries, shape=(len(level.series), len(self.bottom))))
        return sparse.vstack(blocks, format="csr")

    @property
    def total(self) -> str:
        return self.levels[0].series[0]

    @property
    def sentence(self) -> str:
        sizes = "; ".join(f"{len(level.series):,} of {level.name}" for level in self.levels[1:])
        return f"The hierarchy sums {len(self.bottom):,} bottom series into a total{sizes and f', and {sizes}'}."

    @property
    def declaration(self) -> str | tuple[tuple[str, str], ...]:
        """The value of the option `hierarchy` that gives these levels again."""
        return self.formula or tuple(
            (level.series[parent], key)
            for level in self.levels
            for key, parent in zip(self.bottom, level.parents, strict=True)
            if parent >= 0
        )

    def counts(self, bottom: list[str]) -> dict[str, int]:
        """For each upper series, how many of these bottom series lie under it."""
        chosen = np.zeros(len(self.bottom))
        chosen[[self.lower[key] for key in bottom]] = 1
        return dict(zip(self.upper, (self.matrix @ chosen).astype(int).tolist(), strict=True))
