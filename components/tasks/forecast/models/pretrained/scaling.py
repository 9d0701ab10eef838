"""Standardise a network's inputs in double precision, so that very large or very small values are not lost."""

from typing import NamedTuple, Self

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats

_LARGEST = 1e30  # standard deviations; an infinity in single precision would reach the other cases of its batch


class Standardised(NamedTuple):
    """Variates as [cases, variates, steps], with NaN for all that is not known."""

    history: Floats
    future: Floats
    centre: Floats
    size: Floats
    """Zero for a variate whose history is constant."""

    @classmethod
    def of(cls, history: Floats, future: Floats) -> Self:
        seen = ~np.isnan(history)
        centre = np.nansum(history, -1, keepdims=True) / np.maximum(seen.sum(-1, keepdims=True), 1)
        size = np.where(seen, np.abs(history - centre), 0).max(-1, keepdims=True)
        varies = size > 1e-13 * np.abs(centre)
        size = np.where(varies, size, 1.0)
        future = ((future - centre) / size).clip(-_LARGEST, _LARGEST)
        return cls((history - centre) / size * varies, future, centre, size * varies)

    def restore(self, forecasts: Floats) -> Floats:
        """The first variate's `forecasts`, [cases, steps, levels], in the user's units."""
        return forecasts * self.size[:, :1] + self.centre[:, :1]
