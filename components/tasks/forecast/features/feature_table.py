"""The tree model's table: the lag features of `lags`, then those of the calendar and of the covariates."""

from collections.abc import Iterator, Sequence

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, fill_forward
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.lags import PHASE_LAGS, LagFeatureBuilder, View
from seqarena.components.tasks.forecast.features.panel import PanelSlices, standardised

_MIN_CYCLES = 3  # with fewer, a position in the cycle would only let the trees memorise the training rows
_PAST_LAGS = 4
# Each field's unit, its cycle, and the days in that. NumPy's weeks start on a Thursday, which is all one to a tree.
_FIELDS = {
    "minute_of_day": ("M8[m]", "M8[D]", 1),
    "day_of_week": ("M8[D]", "M8[W]", 7),
    "day_of_month": ("M8[D]", "M8[M]", 31),
    "day_of_year": ("M8[D]", "M8[Y]", 365),
}


def calendar_fields(spec: ForecastSpec, series: Sequence[Series]) -> list[str]:
    """The fields whose cycle is longer than a step, and which a typical series has been through several times."""
    if series[0].time.dtype.kind != "M":
        return []
    days = float(np.median([(one.time[-1] - one.time[0]) / np.timedelta64(1, "D") for one in series]))
    step = days / max(spec.typical_length - 1, 1)
    return [name for name, (_, _, cycle) in _FIELDS.items() if 1.5 * step < cycle <= days / _MIN_CYCLES]


def calendar(fields: Sequence[str], times: np.ndarray) -> Floats:
    """[...] -> [..., fields]; NaN where the time is not known."""
    elapsed = [times.astype(unit) - times.astype(cycle) for unit, cycle, _ in map(_FIELDS.__getitem__, fields)]
    columns = np.reshape([part.astype(np.int64) for part in elapsed], (-1, *times.shape))
    return np.where(np.isnat(times)[..., None], np.nan, np.moveaxis(columns, 0, -1))


class FeatureTable(LagFeatureBuilder):
    """The rows of a batch of origins, for one strategy. `dates` is their `calendar`, [batch, horizon, fields]."""

    def __init__(self, spec: ForecastSpec, excerpts: PanelSlices, dates: Floats, *, recursive: bool) -> None:
        super().__init__(spec, excerpts.history, excerpts.transforms[:, 0], recursive=recursive)
        self.dates, self.static = dates, excerpts.static
        self.known = standardised(excerpts.known, spec.covariates_of("known"))
        self.past = fill_forward(standardised(excerpts.past, spec.covariates_of("past")), axis=1)
        self.known_effects = self._effects(self.known[:, : self.origin]) if self.known.size else np.empty(0)

    def _columns(self, view: View) -> Iterator[Floats]:
        steps = view.target - self.origin
        yield from super()._columns(view)
        yield np.take_along_axis(self.dates, steps[..., None], axis=1)
        if self.known.size:
            yield from self._known(view.target, view.anchor)
        if self.past.size:
            yield from self._past(steps)
        yield self.static[:, None].repeat(steps.shape[1], axis=1)

    def _known(self, target: Ints, anchor: Ints) -> Iterator[Floats]:
        now, then, season = _at(self.known, target), _at(self.known, anchor), self.spec.season
        usual = np.mean([np.nan_to_num(_at(self.known, anchor - lag * season)) for lag in range(PHASE_LAGS)], axis=0)
        yield from (now, then, now - then, _at(self.known, target - 1))
        for change in (now - then, now - usual):
            effects = np.nan_to_num(change) * self.known_effects[:, None]
            yield effects.sum(-1, keepdims=True)

    def _past(self, steps: Ints) -> Iterator[Floats]:
        """Past covariates end at the origin, so even a recursive row reads them as of the origin."""
        origin = np.full_like(steps, self.origin)
        last = _at(self.past, origin - 1)
        yield from (last, last - _at(self.past, origin - 1 - self.spec.season), steps[..., None].astype(float))
        yield from (_at(self.past, origin - lag) for lag in range(2, _PAST_LAGS + 1))
        for delay in sorted({self.spec.horizon, self.spec.season * -(-self.spec.horizon // self.spec.season)}):
            earlier = origin + steps - delay  # the latest that is known at every step
            yield from (_at(self.past, earlier), _at(self.past, earlier) - _at(self.past, earlier - self.spec.season))

    def _effects(self, covariates: Floats) -> Floats:
        """[batch, columns]: a ridge regression of each excerpt's seasonal changes on its covariates'."""
        season, values = self.spec.season, self.values[:, : self.origin, None]
        x, y = (np.nan_to_num(column[:, season:] - column[:, :-season]) for column in (covariates, values))
        x = x * [len(covariate.categories or ()) <= 2 for covariate in self.spec.covariates_of("known")]  # ordinal
        gram = x.swapaxes(1, 2) @ x + np.eye(x.shape[-1])
        return np.asarray(np.linalg.solve(gram, x.swapaxes(1, 2) @ y)[..., 0])


def _at(columns: Floats, places: Ints) -> Floats:
    found = columns[np.arange(len(columns))[:, None], np.maximum(places, 0)]
    return np.where(places[..., None] >= 0, found, np.nan)
