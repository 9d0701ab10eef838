"""The prediction of one number, and the statistics of the numbers that a model was trained on."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.responses import Response
from seqarena.components.evaluation.counts import Floats


class Regression(Response):
    """The predicted number."""

    quotes_request = False

    value: float


class TargetScale(Settings):
    """The training targets' mean and standard deviation. Models learn standardised targets, whatever their unit."""

    mean: float
    std: float

    @classmethod
    def of(cls, targets: ArrayLike) -> Self:
        """The scale of the training part's `targets`. Raises `InputError` if they are all the same."""
        values = np.asarray(targets, dtype=np.float64)
        if values.min() == values.max():
            raise InputError(
                f"Every training case has the value {values[0]:.15g}, so there is nothing to learn. "
                "If that is the wrong column, name the right one with --target."
            )
        return cls(mean=float(values.mean()), std=float(values.std()))

    def standardize(self, targets: ArrayLike) -> Floats:
        return (np.asarray(targets, dtype=np.float64) - self.mean) / self.std

    def restore(self, standardized: ArrayLike) -> Floats:
        """The inverse of `standardize`."""
        return np.asarray(standardized, dtype=np.float64) * self.std + self.mean
