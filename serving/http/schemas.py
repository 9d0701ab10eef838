"""The schemas of each task's instances and predictions, for the OpenAPI document. The tasks do the validation."""

import math
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.catalog import Layout
from seqarena.components.core.task import Prediction, Task

_Cell = str | float | bool | None
_Masked = Annotated[str, Field(pattern=r"\[MASK\]", description="With exactly one [MASK].")]
_SERIES_LENGTH = 64  # a shorter history could fall back to a baseline, and not warm up the model itself


class Error(BaseModel):
    error: str


class Text(Settings):
    text: str


class TextPair(Text):
    text_pair: str | None = None


class MaskedText(Settings):
    text: _Masked


class Tokens(Settings):
    tokens: list[str]


class Question(Settings):
    question: str
    context: str


class Series(Settings):
    values: list[float | None] = Field(min_length=1, description="The history, oldest first; null where missing.")
    id: str | int | None = None
    time: list[str] | list[int] | None = Field(None, description="One time or step number for each value.")
    covariates: dict[str, _Cell | list[_Cell]] | None = Field(None, description="Those that the model was trained on.")


class Forecast(Settings):
    id: str | None
    time: list[str] | list[int]
    forecast: list[float] = Field(description="The median.")
    quantiles: dict[str, list[float]]


class Classification(Settings):
    label: str
    scores: dict[str, float]


class Span(Text):
    start: int
    end: int


class Entity(Span):
    type: str


class Tagging(Tokens):
    tags: list[str] = Field(description="In IOB2, one for each token.")
    entities: list[Entity]


class AnswerSpan(Span):
    score: float


class Candidate(Text):
    score: float


class Filling(Settings):
    candidates: list[Candidate]


class WordVector(Span):
    vector: list[float]


class Embedding(Settings):
    vector: list[float]
    words: list[WordVector] = Field([], description="Only if the parameter `words` is set.")


class Forms(NamedTuple):
    instance: Any
    prediction: Any
    example: object = "Ann left Oslo at noon."


FORMS: dict[Layout, Forms] = {
    "forecast": Forms(Series, Forecast),
    "classify": Forms(str | TextPair, Classification),
    "tag": Forms(str | Text | Tokens, Tagging),
    "translate": Forms(str | Text, Text),
    "summarize": Forms(str | Text, Text),
    "generate": Forms(str | Text, Text),
    "answer": Forms(Question, AnswerSpan, {"question": "Who left?", "context": "Ann left Oslo at noon."}),
    "fill": Forms(_Masked | MaskedText, Filling, "Ann left [MASK] at noon."),
    "embed": Forms(str | Text, Embedding),
}


def forms_of(task: Task[Any, Any, Any]) -> Forms:
    """The schemas of `task`. One that reuses another's layout takes the same instances, and may return any object."""
    forms = FORMS[task.layout]
    return forms if task.name == task.layout else forms._replace(prediction=Prediction)


def example(bundle: Bundle) -> object:
    """An instance that the model must be able to answer."""
    if getattr(bundle.task.spec, "needs_pair", False):
        return {"text": "Ann left Oslo at noon.", "text_pair": "Ann is in Oslo."}
    if bundle.task.layout != "forecast":
        return forms_of(bundle.task).example
    from seqarena.components.tasks.forecast.data import requests

    short = requests.example(bundle.task.spec)
    more = _SERIES_LENGTH - len(short["values"])
    series: dict[str, Any] = {"values": [round(100 + step / 2 + 9 * math.sin(step)) for step in range(_SERIES_LENGTH)]}
    if covariates := short.get("covariates"):
        series["covariates"] = {
            name: entry + entry[:1] * more if isinstance(entry, list) else entry for name, entry in covariates.items()
        }
    return series
