"""The input, output and spec types of the `fill` task."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Parameters, RandomText, String
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.text.schema import TextRequest

MASK = "[MASK]"
MASKED_SHARE = 0.15


class FillSpec(Settings):
    characters: int = 0
    """The size of the training part; 0 for an imported model."""


class FillParameters(Parameters):
    top_k: int = Field(5, ge=1, le=100, description="Give this many candidates for a missing word.")


@dataclass(frozen=True)
class Blank:
    """A request: the text on either side of one missing word."""

    before: str
    after: str
    top_k: int = FillParameters().top_k


@dataclass(frozen=True)
class Passage:
    """Held-out text, and the spans of the words that a model must mask and is then scored on."""

    text: str
    hidden: tuple[tuple[int, int], ...]


class Candidate(NamedTuple):
    text: str
    score: float


class MaskedWordResult(NamedTuple):
    """How a model did on one hidden word."""

    loss: float
    """In nats."""
    correct: bool
    text: str


Cloze: TypeAlias = Blank | Passage
Filling: TypeAlias = list[Candidate] | list[MaskedWordResult]
"""Candidates for a blank; for a passage, a guess at each hidden word."""


class MaskedText(TextRequest):
    """A text with one word missing."""

    parsed = (Blank, Passage)
    usage = f'--text "... {MASK} ..."'

    text: String = Field(
        description=f"It holds exactly one {MASK}.",
        examples=[f"Paris is the {MASK} of France."],
        json_schema_extra={"pattern": re.escape(MASK)},
    )

    def to_instance(self, spec: FillSpec) -> Blank:
        if len(parts := self.text.split(MASK)) != 2:
            raise InputError(f"The text must hold exactly one {MASK}, and it has {len(parts) - 1}.")
        return Blank(parts[0], parts[1])

    @classmethod
    def random(cls, spec: FillSpec, text: RandomText, index: int) -> object:
        return f"{text(0.5)} {MASK} {text(0.5)}"


class ScoredWord(Settings):
    text: str
    score: float


class Candidates(Response):
    """The likeliest words for the blank, best first."""

    quotes_request = False

    candidates: list[ScoredWord]

    @classmethod
    def answer(cls, prediction: Prediction) -> list[str]:
        # A held-out passage, on which an export is measured, has a guess for each hidden word.
        words = prediction["guesses"] if "guesses" in prediction else prediction["candidates"][:1]
        return [word["text"] for word in words]

    @classmethod
    def numbers(cls, prediction: Prediction) -> list[float]:
        return [best["score"] for best in prediction.get("candidates", [])[:1]]

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[Any]:
        """A row for each candidate, with the number of its input."""
        numbers = count(1)
        for batch in batches:
            numbered = zip(batch, numbers, strict=False)
            yield cls.table([{"input": number, **word} for one, number in numbered for word in one["candidates"]])
