"""The input, parameter and spec types of the `respond` task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from seqarena.components.base.chat import Message
from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Request, String
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.decoding.options import MAX_NEW_TOKENS
from seqarena.components.text.schema import BeamParameters, BleuTokenizer, SamplingParameters


class RespondParameters(BeamParameters, SamplingParameters):
    """What a request may change. Those after `do_sample` apply only when it is on."""

    max_new_tokens: int | None = Field(  # type: ignore[assignment]
        None, ge=1, le=MAX_NEW_TOKENS, description="The most tokens to write."
    )

    @model_validator(mode="after")
    def _sampling_has_no_beams(self) -> Self:
        if self.do_sample and (self.beam_size or 1) > 1:
            raise ValueError(f"do_sample needs a beam_size of 1, not {self.beam_size}")
        return self


@dataclass(frozen=True)
class Conversation:
    """The messages that a model responds to."""

    messages: tuple[Message, ...]
    text: str
    """Their `spoken` text."""
    parameters: RespondParameters = field(default_factory=RespondParameters)
    is_scored: bool = False
    """Whether it is a held-out case. One that a model cannot read is scored as an empty response, and not refused."""

    @classmethod
    def of(cls, messages: Sequence[Message], *, is_scored: bool = False) -> Self:
        return cls(tuple(messages), spoken(messages), is_scored=is_scored)


def spoken(messages: Iterable[Message]) -> str:
    """The text of a conversation without its system messages, which many conversations share."""
    return "\n".join(message.content for message in messages if message.role != "system")


class RespondSpec(Settings):
    """Statistics of the training part. The defaults are for an imported model, which has none."""

    rows: int = 0
    turns: float = 1.0
    """The mean number of responses to learn in a row."""
    prompt_tokens: float = 0.0
    """An estimate of the mean length of a row's prompt, with its system message and earlier turns."""
    response_tokens: float = 0.0
    longest_prompt: int = 0
    """An estimate of the tokens that 99 prompts in 100 stay within."""
    is_english: bool = True
    is_prose: bool = True
    """Whether the responses have no line breaks and none of the symbols of code, which T5 cannot write."""
    bleu_tokenizer: BleuTokenizer | None = None


class ChatMessage(Settings):
    """One message. The role `developer` is read as `system`."""

    role: Literal["system", "developer", "user", "assistant"]
    content: String = Field(description="Its text. A list of text parts is read too.")

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: object) -> object:
        if not isinstance(content, list):
            return content
        if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
            raise ValueError("each of its parts must be text, as in {'type': 'text', 'text': 'Hello'}")
        return "".join(part["text"] for part in content)


class RespondRequest(Request):
    """A prompt, or a conversation that ends with a message of the user's."""

    shorthand = "text"
    parsed = (Conversation,)

    text: String | None = Field(None, description="A prompt, which is read as one message of the user's.")
    messages: list[ChatMessage] | None = Field(None, description="A conversation, in place of the text.")

    def to_instance(self, spec: Any) -> Conversation:
        if (self.text is None) == (self.messages is None):
            raise InputError("An instance needs either 'messages' or 'text', or is a string.")
        if self.text is not None:
            return Conversation.of([Message("user", self.text)])
        if not self.messages or self.messages[-1].role != "user":
            raise InputError("The last of the 'messages' must have the role 'user'.")
        return Conversation.of(
            [Message("system" if one.role == "developer" else one.role, one.content) for one in self.messages]
        )


class Reply(Response):
    """The assistant's next message."""

    text: str

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[Any]:
        """A pipe gets a line for each response, and a terminal their own line breaks. With ids it is a table."""
        for batch in batches:
            if "id" in batch[0]:
                yield cls.table(batch)
            else:
                yield from (f"{one['text']}\n" if terminal else cls.line(one) for one in batch)
