"""Many series in one array, from which a global model cuts excerpts as it needs them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqarena.components.tasks.forecast.data.series import Covariates, Floats, Ints, Series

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


class Panel:
    """`owner` indexes a series and `origin` its first step to forecast. Only `future` returns values from there on."""

    def __init__(self, series: Sequence[Series], reach: int, horizon: int) -> None:
        self.reach, self.horizon = reach, horizon
        self.lengths: Ints = np.array([len(one) for one in series], dtype=np.int64)
        given = [one.covariates or Covariates(_NONE, _NONE, np.empty(0)) for one in series]
        self._values = _Joined([one.values for one in series])
        self._past = _Joined([one.past for one in given])
        self._known = _Joined([one.known[: length + horizon] for one, length in zip(given, self.lengths, strict=True)])
        self._static = np.array([one.static for one in given])

    def excerpts(self, owner: Ints, origin: Ints) -> PanelSlices:
        steps = origin[:, None] + np.arange(-self.reach, self.horizon)
        before = steps[:, : self.reach]
        return PanelSlices(
            self._values.at(owner, before),
            self._past.at(owner, before),
            self._known.at(owner, steps),
            self._static[owner],
        )

    def future(self, owner: Ints, origin: Ints) -> Floats:
        """[batch, horizon]: the values to learn from."""
        return self._values.at(owner, origin[:, None] + np.arange(self.horizon))


def latest(series: Sequence[Series], reach: int, horizon: int) -> PanelSlices:
    """The excerpt at the end of each series, which is what a request asks about."""
    panel = Panel([one[-reach:] for one in series], reach, horizon)
    return panel.excerpts(np.arange(len(series)), panel.lengths)


class _Joined:
    def __init__(self, arrays: Sequence[Floats]) -> None:
        self.lengths = np.array([len(array) for array in arrays])
        self.begins = np.cumsum(self.lengths) - self.lengths
        self.rows = np.concatenate([*arrays, np.full((1, *arrays[0].shape[1:]), np.nan)])

    def at(self, owner: Ints, steps: Ints) -> Floats:
        if not self.rows.size:
            return np.empty((*steps.shape, 0))
        inside = (steps >= 0) & (steps < self.lengths[owner, None])
        return np.asarray(self.rows[np.where(inside, self.begins[owner, None] + steps, -1)])
