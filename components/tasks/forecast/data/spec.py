"""What was learnt about a forecasting problem. It travels in every Bundle."""

from typing import Literal, NamedTuple, Self

from pydantic import Field

from seqarena.components.core.settings import Settings
from seqarena.components.data.tables.dataset import NO_FREQUENCY, Roles, Transform
from seqarena.components.data.times.calendar import seasons_of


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
    frequency: str | None = None
    """Its own, if that is not the rest's."""


class Covariate(Settings):
    """A column that may help to forecast, as the training part showed it."""

    name: str
    kind: Literal["known", "past", "static"]
    """Known in advance, known only up to the origin, or the same throughout a series."""
    categories: tuple[str, ...] | None = None
    """For a column of words. A series holds a word's place in this list, and NaN for one that training never saw."""
    centre: float = 0.0
    scale: float = Field(1.0, gt=0)
    """The mean and the standard deviation of a column of numbers."""
    required: bool = False
    """It is known in advance and was mostly filled in, so a request must give it for some step of the horizon."""
    optional_in: tuple[str, ...] = ()
    """The series in which it was mostly blank all the same."""
    confirmed: bool = False
    """--confirm-known named it."""


class ForecastSpec(Settings):
    """The problem as a whole."""

    horizon: int = Field(ge=1)
    season: int = Field(ge=1)
    frequency: str | None
    """The step, and any opening times, as `components.data.calendar` defines it."""
    typical_length: int = Field(ge=1)
    """The median number of steps in a training series, which bounds the windows worth trying."""
    transform: Transform
    """The commonest transform, given to a series that training did not see."""
    series: dict[str, SeriesSpec]
    long_seasons: tuple[int, ...] = ()
    """Further cycles, each longer than the one before: the week of hourly data. MASE goes by `season` alone."""
    covariates: tuple[Covariate, ...] = ()
    other_frequency: tuple[str, ...] | None = None
    """The series whose times kept to no recorded frequency, and so need not in a request. None is not recorded."""
    fill: Literal["zero", "missing"] | None = None
    """What a time that a series skips means, if the user said."""

    @property
    def seasons(self) -> tuple[int, ...]:
        """Every cycle, shortest first. Empty for data with no season."""
        return (self.season, *self.long_seasons) if self.season > 1 else ()

    def frequency_of(self, series_id: str | None) -> str | None:
        known = None if series_id is None else self.series.get(series_id)
        return (known and known.frequency) or self.frequency

    def for_series(self, series_id: str | None) -> Self:
        """The problem as a model of that one series sees it: with the season of its own calendar."""
        if (frequency := self.frequency_of(series_id)) == self.frequency:
            return self
        season = next(iter(seasons_of(frequency)), 1)
        return self.model_copy(update={"frequency": frequency, "season": season, "long_seasons": ()})

    def reading(self, roles: Roles) -> Roles:
        """The roles by which a later file is read. It may be too short to show the calendar, so they carry that."""
        if self.other_frequency or any(known.frequency for known in self.series.values()):
            return roles
        return roles.model_copy(update={"frequency": self.frequency or NO_FREQUENCY})

    def covariates_of(self, kind: str) -> list[Covariate]:
        """Those of one kind, in the order of a series' columns."""
        return [covariate for covariate in self.covariates if covariate.kind == kind]

    def steps(self, series_id: str | None) -> Steps:
        known = None if series_id is None else self.series.get(series_id)
        return STEPS[known.transform if known else self.transform]
