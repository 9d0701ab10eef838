"""The parameters of a request for forecasts. The command line imports this module for its help."""

from typing import Annotated

from pydantic import Field, field_validator

from seqarena.components.base.phrases import brief
from seqarena.components.core.requests import Parameters

_LOWEST, _HIGHEST = 0.01, 0.99
_MOST_LEVELS = 99
_LONGEST_LEVEL = 24
_Levels = Annotated[
    list[Annotated[float, Field(ge=_LOWEST, le=_HIGHEST)]], Field(min_length=1, max_length=_MOST_LEVELS)
]


class ForecastParameters(Parameters):
    quantiles: dict[str, float] | None = Field(
        None, description="The levels to give, from 0.01 to 0.99, such as 0.05,0.95 (0.1 to 0.9)."
    )
    """Each level under the key that it was written as."""
    horizon: int | None = Field(None, ge=1, description="Give only this many steps (the model's horizon).")
    total: bool = Field(False, description="Also give the mean and the quantiles of the sum over the horizon.")

    @field_validator("quantiles", mode="plain", json_schema_input_type=_Levels | None)
    @classmethod
    def _read_levels(cls, given: object) -> dict[str, float] | None:
        if given is None:
            return None
        items = given.split(",") if isinstance(given, str) else given.tolist() if hasattr(given, "tolist") else given
        items = items if isinstance(items, list | tuple) else [items]
        if not 1 <= len(items) <= _MOST_LEVELS:
            raise ValueError(f"give from 1 to {_MOST_LEVELS} levels")
        return dict(map(_level, items))

    @field_validator("horizon", mode="before")
    @classmethod
    def _is_no_boolean(cls, given: object) -> object:
        if isinstance(given, bool):
            raise ValueError("give a number of steps")
        return given


def _level(item: object) -> tuple[str, float]:
    try:
        level = float(key := str(item).strip())
    except ValueError:
        raise ValueError(f"{brief(item)} is not a number") from None
    if not _LOWEST <= level <= _HIGHEST or len(key) > _LONGEST_LEVEL:
        raise ValueError(f"a level lies from {_LOWEST} to {_HIGHEST}, and {brief(item)} does not")
    return key, level
