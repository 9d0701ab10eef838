"""The interface of a drift signal: a summary of the training data, and how requests are compared with it."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Prediction
from seqarena.components.tasks.answer.schema import Question
from seqarena.components.tasks.classify.schema import Document
from seqarena.components.tasks.fill.schema import Blank


@dataclass(frozen=True)
class Signal:
    """`score` is the distance from the training data, in units of the most that is tolerated: above 1 is drift."""

    name: str
    score: float
    drifted: bool
    message: str


class Reference(Settings):
    """A summary of the training data."""

    least: ClassVar[int] = 20
    """The fewest readings that `judge` needs."""

    @abstractmethod
    def read(self, instance: Any, prediction: Prediction) -> Any:
        """Reduce one parsed instance to a small reading; None if it is irrelevant to this signal."""

    @abstractmethod
    def judge(self, readings: Sequence[Any]) -> tuple[float, str]:
        """A `Signal`'s score, and a sentence that gives the figures of the requests and of the training data."""


def chance(*sizes: float) -> float:
    """Twice the largest standard error of the difference between shares in samples of these sizes."""
    return math.sqrt(sum(1 / size for size in sizes))


def text_of(instance: Any) -> str:
    """All the text of a parsed instance."""
    match instance:
        case Document(text, pair) if pair:
            return f"{text} {pair}"
        case Question(question, context):
            return f"{question} {context}"
        case Blank(before, after):
            return f"{before} {after}"
        case _:
            return str(getattr(instance, "text", instance))
