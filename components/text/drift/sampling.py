"""The sample of training texts that a profile is made from."""

from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core.task import Task

CHARACTERS = 1_500_000  # about how much text is sampled
LEAST_ROWS, _MOST_ROWS = 300, 10_000
_PILOT_ROWS = 50  # rows from which the mean text length is estimated


def text_of(instance: Any) -> str:
    """All the text of a parsed instance: the string itself, or the strings among its fields."""
    fields = [instance] if isinstance(instance, str) else vars(instance).values()
    return " ".join(field for field in fields if isinstance(field, str) and field)


def sample_texts(task: Task[Any, Any, Any], train: pd.DataFrame) -> list[str]:
    """The texts of a sample of the rows, in the form that a request would have."""
    pilot = [*map(text_of, task.cases(_rows(train, _PILOT_ROWS), None).instances)]
    return [*map(text_of, task.cases(_enough(train, pilot), None).instances)]


def sample_corpus(train: pd.DataFrame) -> str:
    """A sample of the lines of a running text, joined."""
    return "".join(_enough(train, [*_rows(train, _PILOT_ROWS)["text"]])["text"])[:CHARACTERS]


def _enough(frame: pd.DataFrame, pilot: list[str]) -> pd.DataFrame:
    """Sample enough rows to hold about `CHARACTERS`, estimating their length from the texts in `pilot`."""
    wanted = CHARACTERS * len(pilot) // max(sum(map(len, pilot)), 1)
    return _rows(frame, min(max(wanted, LEAST_ROWS), _MOST_ROWS))


def _rows(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Sample rows at random and keep their order. A fixed stride could hit only one of several alternating labels."""
    return frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), min(count, len(frame)), replace=False))]
