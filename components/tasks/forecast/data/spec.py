"""The spec of a forecasting problem, derived from the data and stored in every Bundle."""

from statistics import NormalDist
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from seqarena.components.base.settings import Settings
from seqarena.components.data.calendars.calendar import seasons_of
from seqarena.components.data.tables.dataset import NO_FREQUENCY, Roles, Transform
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy

LEVELS = np.arange(1, 10) / 10
"""A model's output is [horizon, 9]: these quantiles, in the user's units."""
MEDIAN = 4
MEAN = 9
"""A model that estimates the mean itself gives it in a tenth column."""
BANDS = (20, 40, 60, 80)
"""The coverage, in percent, between each pair of quantiles, from the median outwards."""
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

_DEMAND_SHARE = 0.15


class TransformFlags(NamedTuple):
    """What a transform does to a series, in this order."""

    log: bool
    seasonal_diff: bool
    diff: bool


TRANSFORMS: dict[Transform, TransformFlags] = {
    "none": TransformFlags(False, False, False),
    "log": TransformFlags(True, False, False),
    "diff": TransformFlags(False, False, True),
    "log_return": TransformFlags(True, False, True),
    "seasonal_diff": TransformFlags(False, True, False),
    "log_seasonal_diff": TransformFlags(True, True, False),
    "diff_seasonal_diff": TransformFlags(False, True, True),
    "log_diff_seasonal_diff": TransformFlags(True, True, True),
}


class SeriesSpec(Settings):
    """What a Bundle stores about one series. It stores none of the values."""

    transform: Transform
    cutoff: int | str
    """The last time in the data that the run was given, in any part."""
    frequency: str | None = None
    """The series' own frequency, if it differs from `ForecastSpec.frequency`."""
    weight: float = Field(1.0, ge=0)
    """Its weight in the metrics. The mean of the series' weights is 1."""


class Holidays(Settings):
    """How to count a step's public holidays: over `length` days or months, from `offset` after that of its time."""

    country: str
    unit: Literal["D", "M"] = "D"
    offset: int = 0
    length: int = Field(1, ge=1)
    timezone: str | None = None
    """The zone whose days count, if the times are in UTC."""


class Covariate(Settings):
    """A covariate column, with the encoding that was fitted on the training part."""

    name: str
    kind: Literal["known", "past", "static"]
    """Known in advance, known only up to the origin, or the same throughout a series."""
    categories: tuple[str, ...] | None = None
    """The words of a categorical column. A series holds a word's index, or NaN if training never saw the word."""
    centre: float = 0.0
    scale: float = Field(1.0, gt=0)
    """The mean and the standard deviation of a column of numbers."""
    required: bool = False
    """It is known in advance and was mostly filled in, so a request must give it for some step of the horizon."""
    optional_in: tuple[str, ...] = ()
    """The series in which it was mostly blank, and for which it is therefore not required."""
    confirmed: bool = False
    """True if --confirm-known named it, which skips the leak check."""
    bounds: tuple[float, float] | None = None
    """The lowest and the highest number in the training part. A Bundle from before release 0.6 has none."""
    holidays: Holidays | None = None
    """Set if it is computed from the times, so that no file or request gives it."""


class Peer(Settings):
    """A summary of one established series, from which new ones borrow."""

    static: tuple[float | None, ...]
    level: float
    variance: float
    """Of a step, around the level and the effects."""
    effects: tuple[float, ...]
    """What each phase of the season adds to the level, and then each switch."""


class Peers(Settings):
    """The series that a new one is compared with, by its static covariates."""

    series: tuple[Peer, ...]
    new_steps: int = Field(ge=1)
    """A series with fewer values than this is new."""
    phases: int = Field(ge=1)
    switches: tuple[int, ...]
    """The places, among the known covariates, of those that are only ever 0 or 1."""
    last_time: int | str
    """The data's last time. Phases are counted from it."""
    non_negative: bool


class ForecastSpec(Settings):
    """The horizon, seasons, calendar, transforms and covariates of a forecasting problem."""

    horizon: int = Field(ge=1)
    season: int = Field(ge=1)
    frequency: str | None
    """The step, and any opening times, as `components.data.calendars.calendar` defines it."""
    typical_length: int = Field(ge=1)
    """The median number of steps in a training series, which bounds the windows worth trying."""
    transform: Transform
    """The commonest transform, given to a series that training did not see."""
    series: dict[str, SeriesSpec]
    long_seasons: tuple[int, ...] = ()
    """Further cycles, each longer than the one before: the week of hourly data. MASE goes by `season` alone."""
    covariates: tuple[Covariate, ...] = ()
    hierarchy: Hierarchy | None = None
    id_parts: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """As `Dataset.id_parts`."""
    other_frequency: tuple[str, ...] = ()
    """The series that were off their frequency in training, so requests may be too."""
    fill: Literal["zero", "missing"] | None = None
    """How a skipped time is filled, if the user gave --fill."""
    intermittent: float = Field(0.0, ge=0, le=1)
    """The share of the series that are intermittent."""
    has_distribution: bool = False
    """False in a Bundle from before release 0.6, which was calibrated for its nine quantiles alone."""
    peers: Peers | None = None
    """None without static covariates, and in a Bundle from before release 0.6."""

    @property
    def seasons(self) -> tuple[int, ...]:
        """Every cycle, shortest first. Empty for data with no season."""
        return (self.season, *self.long_seasons) if self.season > 1 else ()

    @property
    def is_demand(self) -> bool:
        """Whether enough series are intermittent for the global models to estimate the mean of a count."""
        return self.intermittent >= _DEMAND_SHARE

    @property
    def given_covariates(self) -> list[Covariate]:
        """The covariates that files and requests give, which are all but the holidays."""
        return [covariate for covariate in self.covariates if covariate.holidays is None]

    def frequency_of(self, series_id: str | None) -> str | None:
        known = None if series_id is None else self.series.get(series_id)
        return (known and known.frequency) or self.frequency

    def for_series(self, series_id: str | None) -> Self:
        """The spec for a model of one series, with the season of that series' own frequency."""
        if (frequency := self.frequency_of(series_id)) == self.frequency:
            return self
        season = next(iter(seasons_of(frequency)), 1)
        return self.model_copy(update={"frequency": frequency, "season": season, "long_seasons": ()})

    def reading(self, roles: Roles) -> Roles:
        """The roles for reading a later file. They carry the frequency, since the file may be too short to show it."""
        if self.other_frequency or any(known.frequency for known in self.series.values()):
            return roles
        return roles.model_copy(update={"frequency": self.frequency or NO_FREQUENCY})

    def covariates_of(self, kind: str) -> list[Covariate]:
        """The covariates of one kind, in the order of a series' columns."""
        return [covariate for covariate in self.covariates if covariate.kind == kind]

    def weight_of(self, series_id: str | None) -> float:
        known = None if series_id is None else self.series.get(series_id)
        return known.weight if known else 1.0

    def transform_of(self, series_id: str | None) -> TransformFlags:
        known = None if series_id is None else self.series.get(series_id)
        return TRANSFORMS[known.transform if known else self.transform]
