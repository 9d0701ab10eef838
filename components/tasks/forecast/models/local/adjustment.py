"""Box-Cox and STL adjustments, applied to a history before a per-series fit and undone on its quantiles."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from seqarena.components.tasks.forecast.data.seasonality import detect_long_seasons, seasonal_strength
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.forecaster import HISTORY, usable_history, usable_season
from seqarena.components.tasks.forecast.models.local.linear import ModelForm, averaged

_POWERS = (0.0, 0.5, 1.0)
_MAX_SEASON = 24  # a fit's time grows with the square of the season
_SURE_SEASON = 0.9  # a strength at which the forms without a season would get no weight
_CYCLES = 6  # of the longest season
_MAX_GROWTH = 1e6
_STL_WINDOW, _STL_WIDENING = 11, 4  # in cycles, as MSTL's authors chose them


def forecast_adjusted(
    values: Floats, spec: ForecastSpec, forms: Callable[[int], list[ModelForm]], *, decompose: bool = False
) -> Floats | None:
    """The average of `forms(season)` and `forms(1)` on a Box-Cox scale, or None for a history that they cannot fit.

    STL takes out the seasons that are too long for the forms, or with `decompose` all of them.
    """
    if (history := usable_history(values, spec.season, _CYCLES * max(spec.long_seasons, default=0))) is None:
        return None
    season, horizon = usable_season(history, spec.season), spec.horizon
    with np.errstate(all="ignore"):
        scale = BoxCox.fit(history, season)
        scaled = scale.apply(history)
        if decompose or season > _MAX_SEASON:
            seasons = [cycle for cycle in spec.seasons if usable_season(history, cycle) > 1]
            removed, season = _cycles(scaled, seasons, horizon).sum(0), 1
        elif longer := spec.long_seasons and detect_long_seasons([history], season, spec.long_seasons):
            # Only where this series shows them: a pattern drawn from a few cycles of noise does harm.
            removed = _cycles(scaled, [season, *longer], horizon)[1:].sum(0)
        else:
            removed = np.zeros(len(history) + horizon)
        adjusted = (scaled - removed[:-horizon])[-HISTORY:]
        sure = (seasonal_strength(adjusted, season) or 0) > _SURE_SEASON
        quantiles = averaged(adjusted, forms(season) + ([] if season == 1 or sure else forms(1)), horizon)
        if quantiles is None:
            return None
        quantiles = scale.invert(quantiles + removed[-horizon:, None])
    # A wild fit on logs overflows, or nearly.
    return quantiles if np.abs(quantiles).max() < _MAX_GROWTH * np.abs(history).max() else None


class BoxCox(NamedTuple):
    """A log, a square root or neither, of values in units of their mean size."""

    power: float
    unit: float

    @classmethod
    def fit(cls, values: Floats, season: int) -> Self:
        """The power under which the seasonal changes are likeliest to share one variance."""
        unit = float(np.abs(values).mean())
        if values.min() <= 1e-6 * unit:
            return cls(1.0, unit)
        logs = np.log(values / unit)
        level = (logs[season:] + logs[:-season]).mean() / 2

        def spread(scale: Self) -> float:
            scaled = scale.apply(values)
            return float(np.std(scaled[season:] - scaled[:-season]) * np.exp((1 - scale.power) * level))

        return min((cls(power, unit) for power in _POWERS), key=spread)

    def apply(self, values: Floats) -> Floats:
        return np.asarray((values / self.unit) ** self.power / self.power if self.power else np.log(values / self.unit))

    def invert(self, quantiles: Floats) -> Floats:
        """Undo `apply`. The inverse is monotone, so quantiles stay quantiles."""
        if self.power == 1:
            return quantiles * self.unit
        plain = (np.maximum(quantiles, 0) * self.power) ** (1 / self.power) if self.power else np.exp(quantiles)
        return np.asarray(plain * self.unit)


def _cycles(values: Floats, seasons: Sequence[int], horizon: int) -> Floats:
    """[seasons, steps + horizon]: each season's part by MSTL, continued by its last cycle."""
    from statsmodels.tsa.seasonal import STL  # slow to import, and often not needed

    # In so few iterations, STL would take a part of a steep trend for a season.
    lag = max(seasons, default=1)
    values = values - np.mean(values[lag:] - values[:-lag]) / lag * np.arange(len(values))
    parts = np.zeros((len(seasons), len(values)))
    for _ in range(2 if len(seasons) > 1 else 1):
        for place, season in enumerate(seasons):
            window = _STL_WINDOW + _STL_WIDENING * place
            trend = (int(1.5 * season / (1 - 1.5 / window)) + 1) | 1
            # Loess is evaluated at a tenth of its window and interpolated between, as in R; at every step it is slow.
            stl = STL(
                values - parts.sum(0) + parts[place],
                season,
                seasonal=window,
                trend=trend,
                seasonal_deg=0,
                trend_jump=-(-trend // 10),
                low_pass_jump=-(-season // 10),
            )
            parts[place] = stl.fit(inner_iter=2, outer_iter=0).seasonal
    ahead = [np.resize(part[-season:], horizon) for part, season in zip(parts, seasons, strict=True)]
    return np.concatenate([parts, np.reshape(ahead, (len(seasons), horizon))], axis=1)
