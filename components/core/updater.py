"""How a task adds new rows to a model's history, and judges the update, which has no unseen data to be scored on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seqarena.components.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.evaluator import TrainedModel
    from seqarena.components.core.task import Task
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions


class NothingNewError(InputError):
    """The data adds nothing to a model's history. To a schedule this is no failure."""


@dataclass(frozen=True)
class Extension:
    """A model's history with new rows, prepared as the model's own data was."""

    task: Task[Any, Any, Any]
    """The model's task, whose spec now covers the new rows."""
    dataset: Dataset
    """The old and the new rows, as if they had been read from one file."""
    rows: pd.DataFrame
    """The rows to fit on."""
    changes: dict[str, Any]
    """JSON that says what is new."""
    sentence: str
    """The same in words."""


class Updater(ABC):
    """The task's share of `seqarena update` and of its gate. Each check returns its ground or raises `GateError`."""

    @abstractmethod
    def extend(self, model: TrainedModel, data: Dataset, options: SplitOptions) -> Extension:
        """Join `data` to the history of `model`, whose run had these `options`. Raises `InputError` if it cannot."""

    @abstractmethod
    def fixed_spec(self, spec: Any) -> dict[str, Any]:
        """The fields of `spec` that an update never changes."""

    @abstractmethod
    def check_data(self, update: TrainedModel, champion: TrainedModel) -> str:
        """Check that the update's history extends the champion's, and that what is new looks sound."""

    @abstractmethod
    def check_predictions(self, update: TrainedModel, champion: TrainedModel) -> str:
        """Check that the refit has not moved the predictions further than new rows can explain."""

    @abstractmethod
    def sample(self, model: TrainedModel) -> list[Any]:
        """A few parsed instances from the model's history."""
