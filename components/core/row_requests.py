"""What a request may say as a row of the training file did: its id, and its text in several fields."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

from seqarena.components.base.errors import InputError
from seqarena.components.core.layout import Layout
from seqarena.components.core.requests import describe, encodable
from seqarena.components.core.responses import Prediction
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles

_MOST_KEYS = 100  # an object with more is refused for its unknown keys, and is not worth searching


class Identified(NamedTuple):
    """An instance, raw or parsed, and the id that its prediction carries. Tasks and models never see one."""

    instance: Any
    id: str | int


def bare(instance: Any) -> Any:
    """`instance` without its id, if it has one."""
    return instance.instance if isinstance(instance, Identified) else instance


def with_id(instance: Any, prediction: Prediction) -> Prediction:
    """`prediction`, led by the id of its `instance` if that has one."""
    return {"id": instance.id, **prediction} if isinstance(instance, Identified) else prediction


def joined_text(parts: Iterable[str]) -> str:
    """Several cells or fields as one text, each on its own line. An empty one leaves no trace."""
    return "\n".join(filter(None, map(str.strip, parts)))


def from_row(instance: object, layout: Layout, roles: Roles) -> tuple[object, str | int | None]:
    """The instance as the task's `Request` takes it, and its id or None. `roles` are those of the model."""
    if isinstance(instance, Identified):
        return instance
    if not (layout.has_row_columns and isinstance(instance, dict)) or len(instance) > _MOST_KEYS:
        return instance, None
    fields, keys = dict(instance), [key for key in instance if isinstance(key, str)]
    for field, names in (("text", roles.text_column), ("text_pair", roles.text_pair_column)):
        if names and "," in names and (found := headers.lookup_all(names, keys)[0]):
            if field in fields and field not in found:
                raise InputError(f"Give either '{field}' or '{found[0]}' and the other fields of the text, not both.")
            fields[field] = joined_text([_text(key, fields.pop(key, None)) for key in found])
    key = "id" if "id" in fields or not roles.id else headers.lookup(roles.id, keys)
    row_id = fields.pop(key, None)
    for names in filter(None, (roles.id, roles.group, roles.time)):  # they come along when a whole row is sent
        for name in headers.lookup_all(names, keys)[0]:
            fields.pop(name, None)
    return fields, _checked_id(row_id)


def _text(key: str, value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise InputError(f"'{key}' must be a string, not {describe(value)}.")
    return value or ""


def _checked_id(value: object) -> str | int | None:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if value is not None and not isinstance(value, str):
        raise InputError(f"An id must be a string or a whole number, and this one is {describe(value)}.")
    try:
        return value and encodable(value)
    except ValueError as error:
        raise InputError(f"Bad value for 'id': {error}.") from None
