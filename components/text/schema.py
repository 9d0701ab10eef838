"""The request and response models that the text tasks share."""

from typing import Any

from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Request, String


class TextRequest(Request):
    """A text."""

    shorthand = "text"

    text: String

    def to_instance(self, spec: Any) -> Any:
        """The text, as the first of the task's `parsed` types if it has any."""
        return self.parsed[0](self.text) if self.parsed else self.text


class TextSpan(Settings):
    """The characters from `start` up to `end` of a request's text."""

    text: str
    start: int
    end: int
