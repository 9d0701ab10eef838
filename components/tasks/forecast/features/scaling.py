"""The scaling that the features of trees and of networks share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import Covariate


def relative(values: Floats, last: Floats, log: NDArray[np.bool_]) -> Floats:
    """Differences from the last value, or log ratios to it. Either way a constant comes back exactly."""
    changes, rows = values - last, log[:, 0]
    ratios = values[rows] / last[rows]
    changes[rows] = np.log(np.where(ratios > 0, ratios, np.nan))
    return changes


def standardised(values: Floats, covariates: Sequence[Covariate]) -> Floats:
    """Standardise numbers by the training part's mean and deviation. Category indices are unchanged."""
    centre, scale = np.array([(covariate.centre, covariate.scale) for covariate in covariates]).reshape(-1, 2).T
    return np.asarray((values - centre) / scale)
