"""Reconcile the forecasts that share an origin, so that each upper series is the sum of those under it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Series
from seqarena.components.tasks.forecast.data.sums import Sum
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.reconciliation.samples import deviation, level_shares, summed_knots

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

BOTTOM_UP, MIN_TRACE = METHODS = ("bottom_up", "min_trace")
RECONCILIATION = "reconciliation"
"""The key of a calibration under which it has the method, and the scores that chose it."""

# An upper series is trusted no more than if its error were this share of that of its bottom series' sum.
_LEAST_ERROR = 0.2


def reconcile(
    base: Distribution, instances: Sequence[Series], hierarchy: Hierarchy, method: str
) -> tuple[Distribution, Flags]:
    """The coherent distributions of `instances`, and which of them took part in a sum. The others stay as they are."""
    found = replace(base, knots=base.knots.copy(), mean=base.mean.copy(), is_count=base.is_count.copy())
    took_part = np.zeros(len(instances), dtype=np.bool_)
    for cases in _by_origin(instances):
        bottom = {hierarchy.lower[key]: case for key, case in cases.items() if key in hierarchy.lower}
        counts = hierarchy.counts([key for key in cases if key in hierarchy.lower])
        upper = {
            key: case
            for key, case in cases.items()
            if isinstance(series := instances[case], Sum) and series.parts == counts.get(key)
        }
        if not upper:
            continue
        # In the hierarchy's order, so that the order of a request cannot change its samples.
        keys, columns = sorted(upper, key=hierarchy.upper.__getitem__), sorted(bottom)
        above, below = [upper[key] for key in keys], [bottom[column] for column in columns]
        matrix = hierarchy.matrix[[hierarchy.upper[key] for key in keys]][:, columns]
        _reconcile(found, above, below, matrix, [hierarchy.level_of[key] for key in keys], method)
        took_part[above], took_part[below] = True, matrix.getnnz(axis=0) > 0
    return found, took_part


def _by_origin(instances: Sequence[Series]) -> list[dict[str, int]]:
    """The case of each id, for each origin. A series that comes twice at one origin begins another set."""
    groups: dict[object, dict[str, int]] = defaultdict(dict)
    seen: Counter[object] = Counter()
    for case, series in enumerate(instances):
        if series.id is not None:
            origin = series.time.dtype.kind, series.time[-1].item()
            groups[origin, seen[origin, series.id]][series.id] = case
            seen[origin, series.id] += 1
    return list(groups.values())


def _reconcile(
    found: Distribution, above: list[int], below: list[int], matrix: "csr_matrix", levels: list[str], method: str
) -> None:
    """Overwrite the cases `above` and `below`, which are the rows and the columns of the summing `matrix`."""
    if not below:
        found.knots[above] = found.mean[above] = 0
        return
    upper, bottom = found[above], found[below]
    upper_error, bottom_error = deviation(upper.knots), deviation(bottom.knots)
    mean = bottom.mean
    if method == MIN_TRACE:
        mean = mean + _min_trace(matrix, upper.mean - matrix @ mean, upper_error, bottom_error)
    mean = np.maximum(mean, bottom.floor[:, None])
    knots = np.maximum(bottom.knots + (mean - bottom.mean)[..., None], bottom.floor[:, None, None])
    found.mean[below], found.knots[below], found.mean[above] = mean, knots, matrix @ mean

    shares = level_shares(matrix, levels, upper_error, bottom_error)
    sums = summed_knots(matrix, shares, knots, bottom.floor) + found.mean[above][..., None]
    found.knots[above] = np.maximum(sums, upper.floor[:, None, None])
    for row in np.flatnonzero(matrix.getnnz(axis=1) == 1):  # the sum of one series is that series
        only = matrix.indices[matrix.indptr[row]]
        found.knots[above[row]], found.is_count[above[row]] = knots[only], bottom.is_count[only]


def _min_trace(matrix: "csr_matrix", gaps: Floats, upper_error: Floats, bottom_error: Floats) -> Floats:
    """[bottom, horizon]: how MinTrace, weighted by each forecast's variance, shares out the upper series' `gaps`.

    Each series is measured in its own standard error. That turns weighted least squares into ordinary ones, and lets
    the library's iterative solver converge in a few steps, however the series differ in size.
    """
    from hierarchicalforecast.methods import MinTraceSparse
    from scipy import sparse

    error = np.maximum(upper_error, _LEAST_ERROR * np.sqrt(matrix @ np.square(bottom_error)))
    precision = np.divide(1, error, out=np.zeros_like(error), where=error > 0)
    scaled = sparse.diags(precision) @ matrix @ sparse.diags(bottom_error)
    summing = sparse.vstack([scaled, sparse.identity(len(bottom_error))], format="csr")
    base = np.concatenate([precision[:, None] * gaps, np.zeros((len(bottom_error), gaps.shape[1]))])
    reconciled = MinTraceSparse(method="ols").fit(summing, base).predict(summing, base)["mean"]
    return np.asarray(bottom_error[:, None] * reconciled[len(gaps) :])
