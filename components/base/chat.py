"""The messages of a conversation, and their form as plain text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Role = Literal["system", "user", "assistant"]


class Message(NamedTuple):
    """One turn of a conversation."""

    role: Role
    content: str


def transcript(messages: Sequence[Message]) -> str:
    """A conversation as one text. Speakers are named only once the assistant has spoken, so a prompt stays as it is."""
    if all(message.role != "assistant" for message in messages):
        return "\n\n".join(message.content for message in messages)
    return "\n".join(f"{message.role.capitalize()}: {message.content}" for message in messages)
