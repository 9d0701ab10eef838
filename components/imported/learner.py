"""`imported:NAME`: the family of a Bundle that was not trained here."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from seqarena.components.base.errors import InputError, offer
from seqarena.components.base.settings import Settings
from seqarena.components.core import catalog
from seqarena.components.core.task import EvaluationSet, Learner, Task
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedModel

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.training.context import FitContext


def model_class(task: str) -> type[ImportedModel[Any, Any]]:
    """Return the class that serves `task` with an imported model."""
    if task not in catalog.TASKS or (entry := catalog.task_class(task).imported) is None:
        others = [name for name in catalog.TASKS if catalog.task_class(name).imported]
        raise InputError(f"No model can be imported for the task '{task}'. {offer(task, others)}")
    found: type[ImportedModel[Any, Any]] = catalog.load_own(catalog.task_class(task), entry)
    return found


class ImportedConfig(Settings):
    commit: str | None = None
    """The commit on the Hub that was imported. A folder has none."""


class Imported(Learner[Any, Any]):
    """The learner of an imported model. It can only load: `defaults` and `fit` raise, so it cannot enter a race."""

    kind = "zero_shot"
    Config = ImportedConfig

    def __init__(self, task: Task[Any, Any, Any], name: str) -> None:
        self.task, self.name = task, name

    def defaults(self) -> NoReturn:
        raise InputError(f"An imported model is served as it came. To fine-tune it, name the family hf:{self.name}.")

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Any] | None, config: Any, fit_context: FitContext
    ) -> NoReturn:
        self.defaults()

    def load(self, folder: Path, config: Any) -> ImportedModel[Any, Any]:
        return model_class(self.task.name).restore(Checkpoint(self.name, folder), self.task.spec)
