"""The input, output and spec types of the `answer` task."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import Field

from seqarena.components.core.requests import RandomText, Request, String
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.text.schema import TextSpan
from seqarena.components.text.task import TextSpec


@dataclass(frozen=True)
class Question:
    """A question, and the text in which to find its answer."""

    question: str
    context: str


@dataclass(frozen=True)
class GoldAnswers:
    """The accepted answers to a question; none if its context does not answer it."""

    answers: list[str]
    span: tuple[int, int] | None
    """The start and end characters of the first answer."""


class Span(NamedTuple):
    """The answer `context[start:end]`, and a confidence from 0 to 1. An empty one means that there is no answer."""

    start: int
    end: int
    score: float


class AnswerSpec(TextSpec):
    """Statistics of the training part's words and answers. An imported model leaves the word lists empty."""

    unanswerable: bool = False
    """Some training questions had no answer, so a model may give none."""
    common_words: tuple[str, ...] = ()
    """Words that are too frequent for a match between question and context to mean anything."""
    question_words: tuple[str, ...] = ()
    """Words far more frequent in questions than in contexts, such as "who". They show the kind of answer wanted."""
    answer_words: int = 4
    """The 75th percentile of the training answers' lengths, in words."""


class AnswerRequest(Request):
    """A question about a passage."""

    parsed = (Question,)
    text_field = "question"
    usage = '--text "QUESTION" --context "..."'

    question: String = Field(examples=["Who left?"])
    context: String = Field(description="It is the passage that holds the answer.")

    def to_instance(self, spec: AnswerSpec) -> Question:
        return Question(self.question, self.context)

    @classmethod
    def random(cls, spec: AnswerSpec, text: RandomText, index: int) -> object:
        return {"question": text(0.1), "context": text(0.9)}


class AnswerSpan(TextSpan, Response):
    """The part of the context that answers the question. It is empty if none does."""

    score: float

    @classmethod
    def choices(cls, prediction: Prediction) -> list[Any]:
        return [cls.logged(prediction)]

    @classmethod
    def logged(cls, prediction: Prediction) -> list[int]:
        return [prediction["start"], prediction["end"]]
