"""Calendar and covariate features for the tree model. Those from the series' own values are in `lags`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, fill_forward
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.lags import LagFeatureBuilder
from seqarena.components.tasks.forecast.features.panel import PanelSlices
from seqarena.components.tasks.forecast.features.scaling import standardised

Times = NDArray[np.datetime64]

_MIN_CYCLES = 3  # with fewer, a position in the cycle would only let the trees memorise the training rows
_PAST_LAGS = 4
_PHASE_LAGS = 8


def _within(unit: str, cycle: str) -> Callable[[Times], Ints]:
    return lambda times: (times.astype(f"M8[{unit}]") - times.astype(f"M8[{cycle}]")).astype(np.int64)


# Each field, and the days in its cycle. NumPy's weeks start on a Thursday, which makes no difference to a tree.
_FIELDS: dict[str, tuple[Callable[[Times], Ints], int]] = {
    "minute_of_day": (_within("m", "D"), 1),
    "day_of_week": (_within("D", "W"), 7),
    "day_of_month": (_within("D", "M"), 31),
    "day_of_year": (_within("D", "Y"), 365),
}


def calendar_fields(spec: ForecastSpec, series: Sequence[Series]) -> list[str]:
    """The fields whose cycle is longer than a step, and which a typical series has been through several times."""
    if series[0].time.dtype.kind != "M":
        return []
    days = float(np.median([(one.time[-1] - one.time[0]) / np.timedelta64(1, "D") for one in series]))
    step = days / max(spec.typical_length - 1, 1)
    return [name for name, (_, cycle) in _FIELDS.items() if 1.5 * step < cycle <= days / _MIN_CYCLES]


def calendar(fields: Sequence[str], times: Times) -> Floats:
    """[...] -> [..., fields]; NaN where the time is not known."""
    columns = np.array([_FIELDS[name][0](times) for name in fields], dtype=np.float64).reshape(-1, *times.shape)
    return np.where(np.isnat(times)[..., None], np.nan, np.moveaxis(columns, 0, -1))


class CovariateColumns:
    """The covariate features of a batch, aligned with the steps of its lag features."""

    def __init__(self, spec: ForecastSpec, excerpts: PanelSlices, paths: LagFeatureBuilder) -> None:
        self.spec, self.paths, self.static = spec, paths, excerpts.static
        self.known = standardised(excerpts.known, spec.covariates_of("known"))
        self.past = fill_forward(standardised(excerpts.past, spec.covariates_of("past")), axis=1)
        self.known_effects = self._effects(self.known[:, : paths.origin])

    def at(self, steps: Ints, *, recursive: bool) -> Floats:
        """[batch, steps, columns]"""
        target, anchor = self.paths.origin + steps, self.paths.anchors(steps, recursive=recursive)
        static = self.static[:, None].repeat(steps.shape[1], axis=1)
        return np.concatenate([*self._known(target, anchor), *self._past(steps), static], axis=-1)

    def _known(self, target: Ints, anchor: Ints) -> Iterator[Floats]:
        if not self.known.shape[-1]:
            return
        now, then, season = _at(self.known, target), _at(self.known, anchor), self.spec.season
        usual = np.mean([np.nan_to_num(_at(self.known, anchor - lag * season)) for lag in range(_PHASE_LAGS)], axis=0)
        yield from (now, then, now - then, _at(self.known, target - 1))
        for change in (now - then, now - usual):
            effects = np.nan_to_num(change) * self.known_effects[:, None]
            yield effects.sum(-1, keepdims=True)

    def _past(self, steps: Ints) -> Iterator[Floats]:
        """Past covariates end at the origin, so even a recursive row reads them as of the origin."""
        if not self.past.shape[-1]:
            return
        origin = np.full_like(steps, self.paths.origin)
        last = _at(self.past, origin - 1)
        yield from (last, last - _at(self.past, origin - 1 - self.spec.season), steps[..., None].astype(float))
        yield from (_at(self.past, origin - lag) for lag in range(2, _PAST_LAGS + 1))
        for delay in sorted({self.spec.horizon, self.spec.season * -(-self.spec.horizon // self.spec.season)}):
            earlier = origin + steps - delay  # the latest that is known at every step
            yield from (_at(self.past, earlier), _at(self.past, earlier) - _at(self.past, earlier - self.spec.season))

    def _effects(self, covariates: Floats) -> Floats:
        """[batch, columns]: a ridge regression of each excerpt's seasonal changes on its covariates'."""
        season, values = self.spec.season, self.paths.values[:, : self.paths.origin, None]
        x, y = (np.nan_to_num(column[:, season:] - column[:, :-season]) for column in (covariates, values))
        x = x * [len(covariate.categories or ()) <= 2 for covariate in self.spec.covariates_of("known")]  # ordinal
        gram = x.swapaxes(1, 2) @ x + np.eye(x.shape[-1])
        return np.asarray(np.linalg.solve(gram, x.swapaxes(1, 2) @ y)[..., 0])


def _at(columns: Floats, places: Ints) -> Floats:
    found = columns[np.arange(len(columns))[:, None], np.maximum(places, 0)]
    return np.where(places[..., None] >= 0, found, np.nan)
