"""Find the covariates that move together, such as a price and its promotions."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Series, nanmean
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.explanation.variations import column
from seqarena.components.tasks.forecast.features.regression import regressors

_TOGETHER = 0.7
_RECENT = 1000


def moving_together(series: Sequence[Series], spec: ForecastSpec) -> list[tuple[Covariate, ...]]:
    """The groups of known and past covariates that are linked by strong correlations within the series.

    Switches and words come first in a group, since an effect reads best as that of turning something on.
    """
    timed = [one for one in spec.covariates if one.kind != "static"]
    timed.sort(key=lambda one: one.bounds != (0, 1) and one.categories is None)
    inputs = {one: [_standardised(own, one, spec) for own in series] for one in timed}
    groups = {one: {one} for one in timed}
    for first, second in combinations(timed, 2):
        # The mean is over the series in which both vary. Each word of a covariate has its own correlation.
        found = np.stack([ours.T @ theirs for ours, theirs in zip(inputs[first], inputs[second], strict=True)], -1)
        if found.size and np.abs(found.sum(-1) / np.maximum((found != 0).sum(-1), 1)).max() >= _TOGETHER:
            joined = groups[first] | groups[second]
            groups |= dict.fromkeys(joined, joined)
    ordered = (tuple(one for one in timed if one in group) for group in groups.values())
    return [group for group in dict.fromkeys(ordered) if len(group) > 1]


def _standardised(series: Series, covariate: Covariate, spec: ForecastSpec) -> Floats:
    """[steps, columns], each with a mean of 0 and a norm of 1, or all zeros if it is constant."""
    values = regressors(column(series, covariate, spec)[None, : len(series), None][:, -_RECENT:], [covariate])[0]
    varies = np.fmin.reduce(values) < np.fmax.reduce(values)
    centred = np.nan_to_num(values - nanmean(values.T)) * varies
    return np.asarray(centred / np.where(varies, np.linalg.norm(centred, axis=0), 1))
