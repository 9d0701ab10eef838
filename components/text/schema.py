"""The request and response models that the text tasks share."""

from collections.abc import Collection
from functools import cache
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, create_model, field_validator

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import flag
from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Parameters, Request, String
from seqarena.components.decoding.options import MAX_BEAM_SIZE, MAX_NEW_TOKENS, Sampling

BleuTokenizer = Literal["13a", "zh", "char"]


class TextRequest(Request):
    """A text."""

    shorthand = "text"

    text: String

    def to_instance(self, spec: Any) -> Any:
        """The text, as the first of the task's `parsed` types if it has any."""
        return self.parsed[0](self.text) if self.parsed else self.text


class WritingParameters(Parameters):
    """The parameters of a task that writes text."""

    token_limit: ClassVar[int | None] = None
    """A server's limit. Unlike `max_new_tokens`, it can lower the model's own limit and never raise it."""

    max_new_tokens: int | None = Field(None, ge=1, le=MAX_NEW_TOKENS, description="The most tokens to write.")

    @classmethod
    @cache
    def limited(cls, tokens: int) -> type[Self]:
        if tokens >= MAX_NEW_TOKENS:
            return cls
        field = cls.model_fields["max_new_tokens"]
        lowered = Field(field.default and min(field.default, tokens), ge=1, le=tokens, description=field.description)
        annotation: Any = field.annotation
        model = create_model(cls.__name__, __base__=cls, max_new_tokens=(annotation, lowered))
        model.token_limit = tokens
        return model

    @field_validator("max_new_tokens", mode="before")
    @classmethod
    def _is_within_the_limit(cls, tokens: object) -> object:
        if cls.token_limit and isinstance(tokens, int) and tokens > cls.token_limit:
            raise ValueError(f"this server's limit is {cls.token_limit}")
        return tokens


class BeamParameters(WritingParameters):
    """What a request may change. Where it says nothing, the model's own setting holds."""

    beam_size: int | None = Field(None, ge=1, le=MAX_BEAM_SIZE, description="Outputs that search keeps; 1 is greedy.")
    length_penalty: float | None = Field(None, ge=-10, le=10, description="Higher favours a beam's longer outputs.")


class SamplingParameters(Sampling, WritingParameters):
    """The parameters of a task whose outputs may be drawn at random."""

    @classmethod
    def check_flags(cls, given: Collection[str]) -> None:
        idle = [name for name in ("temperature", "top_k", "top_p", "seed") if name in given]
        if idle and "do_sample" not in given:
            raise InputError(f"{flag(idle[0])} has no effect without --do-sample. Give both, or neither.")


class TextSpan(Settings):
    """The characters from `start` up to `end` of a request's text."""

    text: str
    start: int
    end: int
