"""Checks on the instances of a request."""

from collections.abc import Mapping, Sequence

from seqarena.components.base.errors import InputError, suggest

_JSON_NAMES = {type(None): "null", bool: "a boolean", int: "a number", float: "a number", dict: "an object"}


def fields(instance: object, keys: Sequence[str]) -> Mapping[str, object]:
    """An instance as a mapping that has no keys but `keys`. A bare string is its `text`."""
    if isinstance(instance, str):
        return {"text": instance}
    if not isinstance(instance, Mapping):
        named = " or ".join(f"'{key}'" for key in keys)
        raise InputError(f"An instance must be a string or an object with {named}, not {describe(instance)}.")
    for key in instance:
        if key not in keys:
            raise InputError(f"Unknown key '{key}' in an instance. {suggest(str(key), keys)}")
    return instance


def text_of(instance: object) -> str:
    """The text of a string or of `{"text": ...}`. It may be empty."""
    if "text" not in (given := fields(instance, ("text",))):
        raise InputError("An instance needs the key 'text'.")
    return string(given["text"], "'text'")


def string(value: object, what: str) -> str:
    """`value`, if it is text that a tokenizer can take."""
    if not isinstance(value, str):
        raise InputError(f"{what} must be a string, not {describe(value)}.")
    try:
        value.encode()
    except UnicodeEncodeError as error:  # JSON can spell half of a surrogate pair
        raise InputError(f"{what} is not valid Unicode at character {error.start}.") from None
    return value


def describe(value: object) -> str:
    """Name a value's type in JSON's terms, for an error message."""
    return _JSON_NAMES.get(type(value), "a string" if isinstance(value, str) else f"a {type(value).__name__}")
