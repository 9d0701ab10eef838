"""Frozen, strict settings and the search spaces over them."""

from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any, Self, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, create_model, model_validator

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import NAME_LENGTH, brief, shortened

_MOST_KEYS = 1000  # far more than any model has fields


class Settings(BaseModel):
    """The base class of settings: immutable after validation, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Validate a user's values; `where` is their dotted place in the experiment file, for the message."""
        try:
            return cls.model_validate(first_keys(values))
        except ValidationError as error:
            raise InputError(_explain(cls, error, where)) from None


class Range(Settings):
    """A closed interval to search. Two integer ends make it a range of integers."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_an_interval(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs low above 0")
        return self


Value: TypeAlias = bool | int | float | str | None
Space: TypeAlias = dict[str, list[Value] | Range]
Overrides: TypeAlias = Mapping[str, Range | list[Value] | Value]
"""What the user gave for a family's settings: fixed values, lists of choices and ranges."""


@cache
def combine(*parts: type[Settings]) -> type[Settings]:
    """One flat settings class that inherits from all `parts`, so a family, a head and the loop read the same object."""
    return create_model("Settings", __base__=parts)


def _explain(model: type[BaseModel], error: ValidationError, where: str) -> str:
    problems = error.errors()
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    path = [shortened(str(step), NAME_LENGTH) for step in problem["loc"]]
    key = ".".join(filter(None, [where, *path]))
    if problem["type"] == "extra_forbidden":
        return f"Unknown key '{key}'. {suggest(path[-1], nested_model(model, path[:-1]).model_fields)}"
    if problem["type"] == "missing":
        return f"The key '{key}' is required."
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if isinstance(problem["input"], Mapping):
        return f"Bad settings{f' in {key!r}' if key else ''}: {reason}."
    return f"Bad value {brief(problem['input'], NAME_LENGTH)} for '{key}': {reason}."


def first_keys(values: object) -> object:
    """Cut a huge mapping down to keys among which some are still unknown, as pydantic makes an error for every one."""
    if isinstance(values, Mapping) and len(values) > _MOST_KEYS:
        return dict(islice(values.items(), _MOST_KEYS))
    return values


def nested_model(model: type[BaseModel], path: list[str]) -> type[BaseModel]:
    """The model whose fields are found at `path` inside `model`."""
    for step in path:
        kind = field.annotation if (field := model.model_fields.get(step)) else None
        model = next((k for k in (kind, *get_args(kind)) if isinstance(k, type) and issubclass(k, BaseModel)), model)
    return model
