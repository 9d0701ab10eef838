"""Many series in one array, from which trees and networks cut excerpts, and the scaling that both apply."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqarena.components.tasks.forecast.data.series import Covariates, Flags, Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec

_NONE = np.empty((0, 0))


@dataclass(frozen=True)
class PanelSlices:
    """The values and covariates around a batch of origins. NaN marks what is missing, or outside its series."""

    history: Floats
    """[batch, reach]"""
    past: Floats
    """[batch, reach, columns]"""
    known: Floats
    """[batch, reach + horizon, columns]"""
    static: Floats
    """[batch, columns]"""
    transforms: Flags
    """[batch, 3]: each series' `TransformFlags`."""


class Panel:
    """Series sliced by `owner` (a series' index) and `origin` (first step to forecast). Only `future` sees ahead."""

    def __init__(self, spec: ForecastSpec, series: Sequence[Series], reach: int) -> None:
        self.reach, self.horizon = reach, spec.horizon
        self.transforms: Flags = np.array([spec.transform_of(one.id) for one in series])
        self.lengths: Ints = np.array([len(one) for one in series], dtype=np.int64)
        given = [one.covariates or Covariates(_NONE, _NONE, np.empty(0)) for one in series]
        self._values = _RaggedArray([one.values for one in series])
        self._past = _RaggedArray([one.past for one in given])
        self._known = _RaggedArray(
            [one.known[: end + spec.horizon] for one, end in zip(given, self.lengths, strict=True)]
        )
        self._static = np.array([one.static for one in given])

    def excerpts(self, owner: Ints, origin: Ints) -> PanelSlices:
        steps = origin[:, None] + np.arange(-self.reach, self.horizon)
        history, past = (rows.at(owner, steps[:, : self.reach]) for rows in (self._values, self._past))
        return PanelSlices(history, past, self._known.at(owner, steps), self._static[owner], self.transforms[owner])

    def future(self, owner: Ints, origin: Ints) -> Floats:
        """[batch, horizon]: the values to learn from."""
        return self._values.at(owner, origin[:, None] + np.arange(self.horizon))


def latest(spec: ForecastSpec, series: Sequence[Series], reach: int) -> PanelSlices:
    """The excerpt at the end of each series, which is what a request asks about."""
    panel = Panel(spec, [one[-reach:] for one in series], reach)
    return panel.excerpts(np.arange(len(series)), panel.lengths)


def relative(values: Floats, last: Floats, log: Flags) -> Floats:
    """Differences from the last value, or log ratios to it. Either way a constant comes back exactly."""
    changes, rows = values - last, log[:, 0]
    ratios = values[rows] / last[rows]
    changes[rows] = np.log(np.where(ratios > 0, ratios, np.nan))
    return changes


def standardised(values: Floats, covariates: Sequence[Covariate]) -> Floats:
    """Standardise numbers by the training part's mean and deviation. Category indices are unchanged."""
    centre, scale = np.array([(covariate.centre, covariate.scale) for covariate in covariates]).reshape(-1, 2).T
    return np.asarray((values - centre) / scale)


class _RaggedArray:
    def __init__(self, arrays: Sequence[Floats]) -> None:
        self.lengths = np.array([len(array) for array in arrays])
        self.begins = np.cumsum(self.lengths) - self.lengths
        self.rows = np.concatenate([*arrays, np.full((1, *arrays[0].shape[1:]), np.nan)])

    def at(self, owner: Ints, steps: Ints) -> Floats:
        if not self.rows.size:
            return np.empty((*steps.shape, 0))
        inside = (steps >= 0) & (steps < self.lengths[owner, None])
        return np.asarray(self.rows[np.where(inside, self.begins[owner, None] + steps, -1)])
