"""A text that is written a token at a time, by any kind of model, and the batch that advances many. No torch."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from typing import Literal

FinishReason = Literal["stop", "length"]


class Generation(ABC):
    """One text in progress. It counts its tokens, and holds back whatever may turn out not to belong to the text."""

    most_prompt_tokens: int | None = None
    """The longest prompt that the model reads whole, or None if it has no such limit."""
    positions: int = 0
    """The most positions that it will hold in a key-value cache."""

    def __init__(self, prompt_tokens: int, *, strip: bool = False) -> None:
        """With `strip`, the text has no white space at either end."""
        self.prompt_tokens, self.completion_tokens = prompt_tokens, 0
        self.finish_reason: FinishReason | None = None
        self.text = ""
        """The pieces that have been given out so far."""
        self.stop: Sequence[str] = ()
        """The text ends before the first of these. None of them may be empty."""
        self._strip, self._held = strip, ""

    @abstractmethod
    def advance(self) -> str:
        """Take in the next token, and return the text that has become final, if any. A `GenerationBatch` calls this."""

    def use_stable_sampling(self) -> None:
        """Before the first step: draw in a way that repeats in any batch, though not as `predict` does for the seed."""
        return

    def _release(self, written: str, ending: FinishReason | None) -> str:
        """Add newly `written` text, and return as much as can no longer change. With an `ending`, that is all of it."""
        held = self._held + written
        if self._strip and not self.text:
            held = held.lstrip()
        if found := [place for stop in self.stop if (place := held.find(stop)) >= 0]:
            piece, self.finish_reason = held[: min(found)], "stop"
        else:
            piece, self.finish_reason = held if ending else held[: _possible_start(held, self.stop)], ending
            piece = piece.rstrip() if self._strip else piece
        self._held = held[len(piece) :]
        self.text += piece
        return piece


class IteratedGeneration(Generation):
    """The generation of a model without a network. `tokens` gives the text of each, and is read up to `limit`."""

    def __init__(self, tokens: Iterable[str], prompt_tokens: int, limit: int, *, strip: bool = False) -> None:
        super().__init__(prompt_tokens, strip=strip)
        self._tokens, self._limit = iter(tokens), limit

    def advance(self) -> str:
        if (token := next(self._tokens, None)) is None:
            return self._release("", "stop")
        self.completion_tokens += 1
        return self._release(token, "length" if self.completion_tokens >= self._limit else None)


class GenerationBatch:
    """Advances one model's generations together. This base class suits those that have no work to share."""

    def step(self, generations: Sequence[Generation]) -> list[str | Exception]:
        """The next piece of each unfinished generation, which may be empty, or the error that ends it.

        A generation joins the batch by being listed, and leaves it for good by being left out.
        """
        outcomes: list[str | Exception] = []
        for generation in generations:
            try:
                outcomes.append(generation.advance())
            except Exception as error:
                outcomes.append(error)
        return outcomes

    def pieces(self, generation: Generation) -> Generator[str, None, None]:
        """The text of a lone generation. Each piece is computed when it is asked for."""
        while generation.finish_reason is None:
            (outcome,) = self.step([generation])
            if isinstance(outcome, Exception):
                raise outcome
            if outcome:
                yield outcome


def _possible_start(text: str, stops: Sequence[str]) -> int:
    """The first place from which the rest of `text` begins one of `stops`, or else its length."""
    first = max(len(text) - max(map(len, stops), default=0), 0)
    places = range(first, len(text))
    return next((place for place in places if any(stop.startswith(text[place:]) for stop in stops)), len(text))
