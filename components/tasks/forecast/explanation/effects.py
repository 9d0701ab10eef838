"""The signed effect of a covariate on a forecaster's means. It needs no true values."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.explanation.variations import column, contrast, fixed

Predict: TypeAlias = Callable[[Sequence[Series]], Distribution]
Group: TypeAlias = tuple[Covariate, ...]
"""One covariate, or several that move together."""


def name_of(group: Group) -> str:
    return " + ".join(one.name for one in group)


def effect(predict: Predict, series: Sequence[Series], group: Group, spec: ForecastSpec) -> tuple[float | None, str]:
    """The relative change of the summed means as the group's first goes from low to high, and words for those two.

    The change is None where it is undefined.
    """
    lead = contrast(series, group[0], spec)
    text = lead.text if len(group) == 1 else f"{group[0].name} {lead.text}, with the rest following"
    if not len(cases := np.flatnonzero(lead.varies)):
        return None, text
    instances, means = [series[case] for case in cases.tolist()], []
    for end in (lead.low[cases], lead.high[cases]):
        values = {group[0]: end} | {one: _following(one, group[0], instances, end, spec) for one in group[1:]}
        means.append(predict(fixed(instances, values, spec)).mean)
    return (float((means[1] - means[0]).sum() / size) if (size := np.abs(means[0]).sum()) else None), text


def _following(
    covariate: Covariate, lead: Covariate, instances: list[Series], values: Floats, spec: ForecastSpec
) -> Floats:
    """For each instance, the median of `covariate` over the steps at which `lead` was nearest to its value."""
    found = []
    for series, value in zip(instances, values, strict=True):
        own, led = (column(series, one, spec)[: len(series)] for one in (covariate, lead))
        apart = np.where(np.isnan(led) & np.isnan(value), 0, np.nan_to_num(np.abs(led - value), nan=np.inf))
        nearest = np.sort(own[apart <= np.quantile(apart, 0.02, method="lower")])
        found.append(nearest[len(nearest) // 2])
    return np.array(found)
