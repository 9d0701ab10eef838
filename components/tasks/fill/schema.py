"""The input, output and spec types of the `fill` task."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pydantic import Field

from seqarena.components.base.settings import Settings

MASK = "[MASK]"
MASKED_SHARE = 0.15


class FillSpec(Settings):
    characters: int = 0
    """The size of the training part; 0 for an imported model."""


class FillParameters(Settings):
    top_k: int = Field(5, ge=1, le=100)
    """How many candidates to give."""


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


class Guess(NamedTuple):
    """How a model did on one hidden word."""

    loss: float
    """In nats."""
    correct: bool
    text: str


Cloze: TypeAlias = Blank | Passage
Filling: TypeAlias = list[Candidate] | list[Guess]
"""Candidates for a blank; for a passage, a guess at each hidden word."""
