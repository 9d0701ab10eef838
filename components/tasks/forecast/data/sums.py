"""Sum bottom series into the upper series above them, covariates included."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.series import Covariates, Floats, Series, fill_forward
from seqarena.components.tasks.forecast.data.spec import Covariate

_LEAST_SHARED = 0.6  # of the times between a series' first and last; alternating calendars share a half
_TOLERANCE = 1e-3  # published totals are rounded


@dataclass(frozen=True, eq=False)
class Sum(Series):
    """An upper series. It is reconciled only if all of its `parts` are forecast with it, from the same origin."""

    parts: int = 0
    """How many bottom series under it go on."""


def calendar_of(series: Collection[Series]) -> NDArray[Any]:
    """Every time at which one of the `series` has a step."""
    distinct = {hash(one.time.tobytes()): one.time for one in series}
    return np.unique(np.concatenate(list(distinct.values())))


class Summation:
    """The sums of some bottom series, which are keyed by id.

    A series counts as zero before its first value, and after its last if it has ended. Any other gap counts as the
    value before it, and the sum is missing where more than half of its series have such a gap.
    """

    def __init__(self, hierarchy: Hierarchy, bottom: Mapping[str, Series], covariates: Sequence[Covariate]) -> None:
        self.hierarchy, self.covariates = hierarchy, covariates
        self.calendar = calendar_of(bottom.values())
        self.bottom = {key: one for key, one in bottom.items() if not np.isnan(one.values).all()}
        self._steps = {key: self._steps_of(one) for key, one in self.bottom.items()}
        self._spans = {}
        for key, one in self.bottom.items():
            first, last = np.searchsorted(self.calendar, one.time[np.flatnonzero(~np.isnan(one.values))[[0, -1]]])
            self._spans[key] = int(first), int(last) + 1
        latest = max((stop for _, stop in self._spans.values()), default=0)
        self.ended = {key: None for key, (_, stop) in self._spans.items() if latest - stop > hierarchy.max_lag}
        self._spans |= {
            key: (span[0], len(self.calendar)) for key, span in self._spans.items() if key not in self.ended
        }

    def upper(self, keys: Collection[str], given: Mapping[str, Series]) -> dict[str, Sum]:
        """The upper series called `keys`, where one has a value. Those that were `given` too must agree."""
        found, matrix = {}, self.hierarchy.matrix
        for key in keys:
            row = self.hierarchy.upper[key]
            columns = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]].tolist()
            if parts := [part for column in columns if (part := self.hierarchy.bottom[column]) in self.bottom]:
                found[key] = self._sum(key, parts, given.get(key))
        return found

    def _steps_of(self, series: Series) -> slice | NDArray[np.int64]:
        """Where the series' steps lie on the calendar."""
        first, last = np.searchsorted(self.calendar, series.time[[0, -1]]).tolist()
        if len(series) == last + 1 - first:
            return slice(first, last + 1)
        if len(series) < _LEAST_SHARED * (last + 1 - first):
            raise InputError(
                f"The series {quoted(series.id)} has other times than the rest of the hierarchy, so they cannot be "
                "summed. Put all the series on one calendar."
            )
        return np.searchsorted(self.calendar, series.time)

    def _sum(self, key: str, parts: list[str], given: Series | None) -> Sum:
        values, size, active, missing = np.zeros((4, len(self.calendar)))
        for part in parts:
            own, span = np.full(len(values), np.nan), slice(*self._spans[part])
            own[self._steps[part]] = self.bottom[part].values
            values[span] += (filled := fill_forward(own[span]))
            size[span] += np.abs(filled)
            active[span] += 1
            missing[span] += np.isnan(own[span])
        if given is not None:
            self._require_equal(given, np.where((missing == 0) & (active > 0), values, np.nan), size)
        values[2 * missing > active] = np.nan
        first = min(self._spans[part][0] for part in parts)
        whole = Series(key, self.calendar, values, self._covariates(parts) if self.covariates else None)[first:]
        return Sum(key, whole.time, whole.values, whole.covariates, parts=sum(part not in self.ended for part in parts))

    def _require_equal(self, given: Series, sums: Floats, size: Floats) -> None:
        _, theirs, ours = np.intersect1d(given.time, self.calendar, return_indices=True)
        if len(wrong := np.flatnonzero(np.abs(given.values[theirs] - sums[ours]) > _TOLERANCE * size[ours])):
            step, place = theirs[wrong[0]], ours[wrong[0]]
            raise InputError(
                f"The hierarchy does not add up: at {format_times(given.time[[step]])[0]} the series "
                f"{quoted(given.id)} is {given.values[step]:.10g}, and those under it sum to {sums[place]:.10g}."
            )

    def _covariates(self, parts: list[str]) -> Covariates:
        """Numbers are averaged over the series that have one. A word is kept only where those agree on it."""
        own = {part: given for part in parts if (given := self.bottom[part].covariates) is not None}
        ahead = max(len(given.known) - len(self.bottom[part]) for part, given in own.items())
        steps = len(self.calendar)
        past, known, static = (
            _Average(rows, [one for one in self.covariates if one.kind == kind])
            for kind, rows in (("past", steps), ("known", steps + ahead), ("static", 1))
        )
        for part, given in own.items():
            length = len(self.bottom[part])
            past.add(self._steps[part], given.past)
            known.add(self._steps[part], given.known[:length])
            after = int(np.searchsorted(self.calendar, self.bottom[part].time[-1])) + 1
            if part not in self.ended:
                known.add(slice(after, after + len(given.known) - length), given.known[length:])
            static.add(slice(1), given.static[None])
        return Covariates(past.result(), known.result(), static.result()[0])


class _Average:
    """The running mean of some tables of encoded covariates, [steps, columns]."""

    def __init__(self, steps: int, covariates: Sequence[Covariate]) -> None:
        self.is_word = np.array([one.categories is not None for one in covariates], dtype=np.bool_)
        self.sums, self.counts = np.zeros((2, steps, len(covariates)))
        self.low, self.high = np.full((2, steps, len(covariates)), np.nan)

    def add(self, steps: slice | NDArray[np.int64], table: Floats) -> None:
        if not table.size:
            return
        present = ~np.isnan(table)
        self.sums[steps] += np.where(present, table, 0)
        self.counts[steps] += present
        self.low[steps], self.high[steps] = np.fmin(self.low[steps], table), np.fmax(self.high[steps], table)

    def result(self) -> Floats:
        differing = np.where(self.is_word | (self.counts == 0), np.nan, self.sums / np.maximum(self.counts, 1))
        return np.asarray(np.where(self.low == self.high, self.low, differing))
