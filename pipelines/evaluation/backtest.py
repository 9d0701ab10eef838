"""`seqarena backtest`: a model's held-out predictions as data, with their scores."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.evaluator import Backtester, TrainedModel
from seqarena.components.core.task import Task
from seqarena.components.data.tables.dataset import Dataset
from seqarena.pipelines.evaluation.evaluate import unseen_cases


@dataclass(frozen=True, repr=False)
class Backtest:
    """Forecasts of values that the model had not seen, and their scores."""

    rows: pd.DataFrame
    """A row for each value: its `id`, `origin`, `time`, `step`, `actual`, `forecast`, `mean` and quantiles."""
    metrics: dict[str, float]
    by_series: list[dict[str, Any]]
    by_step: list[dict[str, Any]]
    notes: list[str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The document that `seqarena backtest --json` prints, less the model's name and version."""
        return {**vars(self), "rows": len(self.rows)}

    def __repr__(self) -> str:
        return f"<Backtest of {len(self.rows):,} values of {len(self.by_series):,} series>"


def backtester_of(task: Task[Any, Any, Any]) -> Backtester:
    """The task's evaluator. Raises `InputError` if it cannot backtest."""
    if not isinstance(evaluator := task.Evaluator(), Backtester):
        able = " or ".join(name for name in catalog.TASKS if issubclass(catalog.task_class(name).Evaluator, Backtester))
        raise InputError(f"backtest is for the task {able}, and this model's task is {task.name}. Use evaluate.")
    return evaluator


def backtest(backtester: Backtester, model: TrainedModel, data: Dataset | None) -> Backtest:
    """Backtest `model` on the part of `data` that it has not seen, or else on what its run held out."""
    unseen, cases, note = unseen_cases(model, data)
    rows, metrics, breakdowns = backtester.backtest(unseen, cases)
    return Backtest(rows, metrics, **breakdowns, notes=[note], warnings=list(unseen.warnings))
