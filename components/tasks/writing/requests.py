"""The instance that every writing task takes."""

from seqarena.components.errors import InputError
from seqarena.components.tasks.text import requests


def text_of(instance: object) -> str:
    """The text of a string or of `{"text": ...}`. It may be empty."""
    fields = requests.fields(instance, ("text",))
    if "text" not in fields:
        raise InputError("An instance needs the key 'text'.")
    return requests.string(fields["text"], "'text'")
