"""What `answer` reads, knows and returns."""

from dataclasses import dataclass
from typing import NamedTuple

from seqarena.components.text.task import TextSpec


@dataclass(frozen=True)
class Question:
    """A question, and the text in which to find its answer."""

    question: str
    context: str


@dataclass(frozen=True)
class Gold:
    """The accepted answers to a question; none if its context does not answer it."""

    answers: list[str]
    span: tuple[int, int] | None
    """The first of them that could be found in the context."""


class Span(NamedTuple):
    """The answer `context[start:end]`, and a confidence from 0 to 1. An empty one means that there is no answer."""

    start: int
    end: int
    score: float


class AnswerSpec(TextSpec):
    """What the training part says of its language and its answers. An imported model leaves the words empty."""

    unanswerable: bool = False
    """Some training questions had no answer, so a model may give none."""
    common_words: tuple[str, ...] = ()
    """Too frequent for a match between question and context to mean anything."""
    question_words: tuple[str, ...] = ()
    """Far more frequent in questions than in contexts, as "who" is: they tell what kind of answer is wanted."""
    answer_words: int = 4
    """Three in four training answers are no longer than this."""
