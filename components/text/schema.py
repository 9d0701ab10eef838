"""The request and response models that the text tasks share."""

from functools import cache
from typing import Any, ClassVar, Self

from pydantic import Field, create_model, field_validator

from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Parameters, Request, String
from seqarena.components.decoding.options import MAX_NEW_TOKENS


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


class TextSpan(Settings):
    """The characters from `start` up to `end` of a request's text."""

    text: str
    start: int
    end: int
