"""The folds of a small file, and what comes of cross-validating one configuration on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.task import Model

FOLD = "fold"
"""A column that only a small file's training and validation parts have. The validation part is fold 0."""
ALWAYS_TRAINS = -1
"""The fold of a row that is never held out."""


@dataclass(frozen=True)
class Folds:
    """A small file's training and validation parts together. Where the order of rows matters, there is one fold."""

    rows: pd.DataFrame

    @classmethod
    def of(cls, train: pd.DataFrame, validation: pd.DataFrame) -> Self | None:
        import pandas as pd

        return cls(pd.concat([train, validation], ignore_index=True)) if FOLD in train else None

    @property
    def numbers(self) -> list[int]:
        return sorted(set(self.rows[FOLD].tolist()) - {ALWAYS_TRAINS})

    def held_out(self, number: int) -> pd.DataFrame:
        return self.rows[self.rows[FOLD] == number].reset_index(drop=True)

    def first(self, count: int) -> pd.DataFrame:
        """The rows of the first `count` folds, one fold after the other."""
        rows = self.rows[self.rows[FOLD].isin(self.numbers[:count])]
        return rows.sort_values(FOLD, kind="stable", ignore_index=True)

    def training(self, number: int) -> pd.DataFrame:
        return self.rows[self.rows[FOLD] != number].reset_index(drop=True)


class CrossValidation(NamedTuple):
    """Out-of-fold outputs, and a model."""

    outputs: list[list[Any]]
    """For each fold that there was time for, in order, those of a model that was fitted without it."""
    model: Model[Any, Any]
    """Fitted on all the rows, if every fold has outputs. Otherwise it is the model of one fold."""
    refit_seconds: float
    """What one more fit would take."""
