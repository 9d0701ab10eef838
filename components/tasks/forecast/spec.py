"""What was learnt about a forecasting problem. It travels in every Bundle."""

from typing import Literal, NamedTuple

from pydantic import Field

from seqarena.components.settings import Settings

Transform = Literal[
    "none",
    "log",
    "diff",
    "log_return",
    "seasonal_diff",
    "log_seasonal_diff",
    "diff_seasonal_diff",
    "log_diff_seasonal_diff",
]


class Steps(NamedTuple):
    """What a transform does to a series, in this order."""

    log: bool
    seasonal_diff: bool
    diff: bool


STEPS: dict[Transform, Steps] = {
    "none": Steps(False, False, False),
    "log": Steps(True, False, False),
    "diff": Steps(False, False, True),
    "log_return": Steps(True, False, True),
    "seasonal_diff": Steps(False, True, False),
    "log_seasonal_diff": Steps(True, True, False),
    "diff_seasonal_diff": Steps(False, True, True),
    "log_diff_seasonal_diff": Steps(True, True, True),
}
TRANSFORMS: dict[Steps, Transform] = {steps: name for name, steps in STEPS.items()}


class SeriesSpec(Settings):
    """What is kept of one series. None of its values are."""

    transform: Transform
    cutoff: int | str
    """The last time in the data that the run was given, in any part."""


class ForecastSpec(Settings):
    """The problem as a whole."""

    horizon: int = Field(ge=1)
    season: int = Field(ge=1)
    frequency: str | None
    typical_length: int = Field(ge=1)
    """The median number of steps in a training series, which bounds the windows worth trying."""
    transform: Transform
    """The commonest transform, given to a series that training did not see."""
    series: dict[str, SeriesSpec]

    def steps(self, series_id: str | None) -> Steps:
        known = None if series_id is None else self.series.get(series_id)
        return STEPS[known.transform if known else self.transform]
