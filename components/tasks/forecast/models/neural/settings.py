"""A neural forecaster's own settings, and the defaults and search space that the data calls for."""

from typing import Literal

from pydantic import Field, field_validator

from seqarena.components.base.settings import Settings, Space, Value
from seqarena.components.data.calendars.calendar import TRADING_DAYS
from seqarena.components.data.tables.dataset import TransformName
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS, ForecastSpec

_MAX_WINDOW = 1024
_PATCHES = 8
_FEW_VALUES = 2000
_PLENTY = 20_000
_MANY_SERIES = 20
_SEASONAL_SHARE = 0.2


class WindowConfig(Settings):
    """How a series is presented to a network. The defaults that a run uses follow from the data."""

    window: int = Field(64, ge=1)
    """The steps of history that the network reads."""
    patch: int = Field(8, ge=1)
    """The steps that make up one position of the network's input."""
    scale_steps: int = Field(2, ge=2)
    """The fewest steps that a scale is taken from, however short the window."""
    transform: TransformName = "auto"
    """One transform in place of each series' own. Its log is taken only of series whose own transform has one."""
    size_inputs: bool = False
    """Also give the network the size of the changes relative to the level, which scaling removes."""
    skip: bool = False
    """Add a linear map from the transformed window straight to the forecast."""
    head: Literal["last", "flatten"] = "last"
    """Forecast from the backbone's last state, or as PatchTST does from its states at all the positions."""
    objective: Literal["quantile", "tweedie"] = "quantile"
    """The pinball loss of the quantiles alone, or with the Tweedie deviance of a further output for the mean."""
    windows_per_epoch: int = Field(16_384, ge=1)
    """The most training windows in an epoch; they are drawn afresh each time."""
    recency: float = Field(0, ge=0, le=10)
    """How much late origins are favoured: half of the draws fall in the last 1 / 2 ** (1 + recency) of a series."""
    stateful: bool = False
    """Carry the network's state from each window of a series to the next."""
    memory: int = Field(16, ge=2)
    """The most consecutive windows that a stateful network reads."""


class StatelessConfig(WindowConfig):
    """For a family that has no state to carry."""

    @field_validator("stateful")
    @classmethod
    def _is_off(cls, stateful: bool) -> bool:
        if stateful:
            raise ValueError("this family cannot carry a state from one window to the next; a plain recurrent one can")
        return stateful


def defaults(spec: ForecastSpec) -> dict[str, Value]:
    window, values = _window(spec, 1), _values(spec)
    # Among a handful of series, the size of the changes only tells the network which stretch of time it is looking at.
    many = len(spec.series) >= _MANY_SERIES
    return {
        "window": window,
        "patch": _patch(spec, window),
        "scale_steps": max(min(window, max(2 * spec.season, 16)), 2),
        "transform": _transforms(spec)[0],
        "objective": "tweedie" if spec.is_demand else "quantile",
        "size_inputs": many,
        "skip": values >= _FEW_VALUES,
        "recency": 1.0 if many else 0.0,
        "batch_size": 32 if values < _FEW_VALUES else 128 if values < _PLENTY else 256,
        "weight_decay": 0.1,
        "epochs": _epochs(spec),
        "patience": 10,
    }


def space(spec: ForecastSpec, *, patches: bool) -> Space:
    windows = sorted({_window(spec, factor) for factor in (0.5, 1, 2)})
    epochs = _epochs(spec)
    found: Space = {"window": [*windows], "epochs": [epochs // 2, epochs, 2 * epochs], "recency": [0.0, 1.0, 2.0]}
    if len(transforms := _transforms(spec)) > 1:
        found["transform"] = transforms
    if patches:
        patch = _patch(spec, _window(spec, 1))
        found["patch"] = [*sorted({min(size, windows[0]) for size in (max(patch // 2, 1), patch, 2 * patch)})]
        found["head"] = ["last", "flatten"]
    return found


def _values(spec: ForecastSpec) -> int:
    return spec.typical_length * len(spec.series)


def _epochs(spec: ForecastSpec) -> int:
    """Small data has short epochs and needs many. Otherwise more than a few passes over the values only overfit."""
    values = _values(spec)
    return 30 if values < _PLENTY else min(max(values // 8000, 8), 30)


def _transforms(spec: ForecastSpec) -> list[Value]:
    """The transforms worth trying, the most promising first.

    If the stationarity tests give seasonal series different transforms, a network learns more from one shared one.
    If all series have the same, as with --transform, it is kept. So are the transforms of trading-day data.
    """
    own = [TRANSFORMS[known.transform] for known in spec.series.values()]
    seasonal = sum(steps.seasonal_diff for steps in own)
    if len(set(own)) < 2 or not seasonal or spec.frequency == TRADING_DAYS:
        return ["auto"]
    shared: list[Value] = ["log_seasonal_diff", "seasonal_diff", "log"]
    return [*shared, "auto"] if seasonal >= _SEASONAL_SHARE * len(own) else ["auto", *shared]


def _window(spec: ForecastSpec, factor: float) -> int:
    """`factor` times the usual window, in whole seasons, within half of a typical series.

    The usual window reaches a season past the longest cycle that fits, to compare now with the same time then.
    """
    season = spec.season
    longest = max(min(spec.typical_length // 2, _MAX_WINDOW), 2)
    cycles = [-(-cycle // season) * season + season for cycle in spec.seasons if cycle + season <= longest]
    usual = min(max(8 * season, 2 * spec.horizon, 32, *cycles), longest)
    window = min(max(round(factor * usual), season, 4), longest)
    return window - window % season if window >= season else window


def _patch(spec: ForecastSpec, window: int) -> int:
    """Whole seasons if the window holds several, so that each input of a patch keeps its phase."""
    season = spec.season
    if season == 1 or window < 2 * season:
        return -(-window // _PATCHES)
    return season * -(-window // (2 * _PATCHES * season))
