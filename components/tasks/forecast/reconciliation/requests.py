"""Complete a request to the whole hierarchy at its origin, from the stored history.

Each instance keeps the `Group` that it was resolved into. So a server may cut a request into slices, or batch it with
others, and its answer stays the same.
"""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed, quoted
from seqarena.components.data.calendars.calendar import format_times, parse_times
from seqarena.components.tasks.forecast.data.alignment import with_computed_covariates
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.series import Covariates, Flags, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.data.stored import StoredSeries, padded, require_stored
from seqarena.components.tasks.forecast.data.sums import Sum, Summation, calendar_of
from seqarena.components.tasks.forecast.distribution.steps import Distribution

_Forecast = Callable[[Sequence[Series]], tuple[Distribution, Flags]]


@dataclass(eq=False)
class Group:
    """The series that are reconciled together."""

    origin: Any
    """The last time of their history."""
    series: dict[str, Series]
    ended: dict[str, Series]
    """Bottom series whose forecast is zero."""
    absent: list[str]
    """Bottom series that go on, and are not known up to the origin. No sum over one of them can be made."""
    _answer: tuple[Distribution, Flags, dict[str, int]] | None = None

    def member(self, key: str, asked: Series) -> "Member":
        own = self.series[key] if key in self.series else self.ended[key]
        return Member(key, own.time, own.values, own.covariates, asked.parameters, reconciled_in=self)

    def answer(self, keys: Sequence[str], forecast: _Forecast) -> tuple[Distribution, Flags]:
        """The distributions of the series called `keys`, and whether each was reconciled. The model runs only once."""
        if self._answer is None:
            self._answer = *forecast(list(self.series.values())), {key: row for row, key in enumerate(self.series)}
        whole, reconciled, places = self._answer
        rows, ended = [places.get(key, 0) for key in keys], np.array([key in self.ended for key in keys])
        own = whole[rows]
        own.knots[ended] = own.mean[ended] = own.floor[ended] = 0
        return own, reconciled[rows] | ended


@dataclass(frozen=True, eq=False)
class Member(Series):
    """An instance of a request, and the series that it is reconciled with."""

    reconciled_in: Group | None = None


def forecast_groups(instances: Sequence[Series], forecast: _Forecast) -> tuple[Distribution, Flags]:
    """`forecast` each instance with its own group. Those that have none, such as held-out cases, go together."""
    cases = defaultdict(list)
    for case, one in enumerate(instances):
        cases[one.reconciled_in if isinstance(one, Member) else None].append(case)
    parts, flags = [], []
    for group, own in cases.items():
        asked = [instances[case] for case in own]
        part, reconciled = group.answer([str(one.id) for one in asked], forecast) if group else forecast(asked)
        parts.append(part)
        flags.append(reconciled)
    order = np.argsort(np.concatenate(list(cases.values())))
    columns = {
        one.name: np.concatenate([getattr(part, one.name) for part in parts])[order] for one in fields(Distribution)
    }
    return Distribution(**columns), np.concatenate(flags)[order]


class Resolver:
    """Resolves the requests to one model."""

    def __init__(self, spec: ForecastSpec, hierarchy: Hierarchy, stored: StoredSeries | None) -> None:
        self.spec, self.hierarchy, self.stored = spec, hierarchy, stored

    def resolve(self, instances: Sequence[Series], *, add_sums: bool) -> list[Series]:
        """The `instances` as members of their groups. `add_sums` appends the upper series over them."""
        resolved, groups = list(instances), []
        for places in self._by_origin(instances):
            groups.append(group := self._group({key: instances[place] for key, place in places.items()}))
            for key, place in places.items():
                resolved[place] = group.member(key, instances[place])
        latest = groups[0] if groups else None
        given = [str(one.id) for one in resolved if isinstance(one, Member) and one.reconciled_in is latest]
        above = self.hierarchy.counts([key for key in given if key in self.hierarchy.lower])
        for place, one in enumerate(instances):
            if not len(one):
                resolved[place] = self._named(one, latest, is_above=bool(above.get(str(one.id))))
        if add_sums and all(map(len, instances)):
            resolved += self._sums(instances, latest, [key for key, count in above.items() if count])
        return resolved

    def _by_origin(self, instances: Sequence[Series]) -> list[dict[str, int]]:
        """The places of the given series that belong together, the latest first. A repeated id begins another set."""
        layers: dict[tuple[int, bool], dict[str, int]] = defaultdict(dict)
        seen: Counter[str] = Counter()
        for place, one in enumerate(instances):
            if len(one) and one.has_history and (key := one.id) in self.hierarchy.level_of and key is not None:
                layers[seen[key], one.time.dtype.kind != "M"][key] = place
                seen[key] += 1
        found = []
        for _, places in sorted(layers.items()):
            calendar = calendar_of([instances[place] for place in places.values()])
            by_origin: dict[Any, dict[str, int]] = defaultdict(dict)
            for key, place in places.items():
                end = instances[place].time[-1]
                by_origin[calendar[-1] if self._joins(key, end, calendar) else end][key] = place
            found += [by_origin[origin] for origin in sorted(by_origin, reverse=True)]
        return found

    def _joins(self, key: str, end: Any, calendar: NDArray[Any]) -> bool:
        """Whether a series that stops at `end` is late or has ended, as opposed to being cut at an earlier origin."""
        if end == calendar[-1]:
            return True
        cutoff = parse_times([self.spec.series[key].cutoff])[0]
        if cutoff.dtype.kind != calendar.dtype.kind:  # values without times do not show how they line up
            return False
        return bool((calendar > end).sum() <= self.hierarchy.max_lag or end >= cutoff)

    def _group(self, given: Mapping[str, Series]) -> Group:
        hierarchy = self.hierarchy
        origin = max(one.time[-1] for one in given.values()) if given else require_stored(self.stored, None).end
        bottom, absent, start = self._bottom(given, origin)
        series: dict[str, Series] = {}
        ended: dict[str, Series] = {}
        if bottom:
            summation = Summation(hierarchy, bottom, self.spec.covariates)
            if (calendar := summation.calendar)[-1] == origin:
                complete = [key for key, count in hierarchy.counts(absent).items() if not count]
                series |= {key: _since(one, start) for key, one in summation.upper(complete, given).items()}
            for key, one in summation.bottom.items():
                (ended if key in summation.ended else series)[key] = _extended(one, calendar, self.spec)
        alone = {key: one for key, one in given.items() if key not in series and key not in ended}
        return Group(origin, series | alone, ended, absent)

    def _bottom(self, given: Mapping[str, Series], origin: Any) -> tuple[dict[str, Series], list[str], Any]:
        """The bottom series up to `origin`, the ids of those that are lacking, and the time from which sums hold."""
        stored = self.stored if self.stored and self.stored.end.dtype.kind == origin.dtype.kind else None
        bottom, absent, starts, ended = {}, [], [], set(self.hierarchy.ended)
        for key in self.hierarchy.bottom:
            own = stored.series.get(key) if stored else None
            if key in given:
                bottom[key] = given[key]
                if own is not None and own.time[0] < given[key].time[0]:  # the sums would lack its earlier values
                    starts.append(given[key].time[0])
            elif stored is None or own is None:
                absent += [key] * (key not in ended)
            elif not np.isnan((past := own[: own.steps_until(origin)]).values).all():
                if key in ended or (origin <= stored.end and not stored.unplanned(past)):
                    bottom[key] = stored.until(own, origin)
                else:
                    absent.append(key)
        if not any(key in given or key not in ended for key in bottom):
            bottom = {}  # series that ended long ago say nothing of this origin
        return bottom, absent, max(starts, default=None)

    def _named(self, asked: Series, latest: Group | None, *, is_above: bool) -> Series:
        """A series that was named by id. It joins the request's own series if they lie under it or share its origin."""
        key, group = str(asked.id), latest
        if group is None or not (is_above or self._is_at_stored_end(group)):
            stored = require_stored(self.stored, key)
            group = stored.shared = stored.shared or self._group({})
        if key in group.series or key in group.ended:
            return group.member(key, asked)
        if key not in self.hierarchy.upper:
            return replace(require_stored(self.stored, key).continued(key), parameters=asked.parameters)
        under = {self.hierarchy.bottom[column] for column in self.hierarchy.matrix[self.hierarchy.upper[key]].indices}
        if not (lacking := [part for part in group.absent if part in under]):
            raise InputError(f"No series under {quoted(key)} has a value to continue.")
        planned = ", with their known covariates for the horizon" * bool(self.spec.covariates_of("known"))
        raise InputError(
            f"The series {quoted(key)} is a sum over {listed(lacking)}, which neither the request nor the stored "
            f"history has{_until(group)}{planned}. Give those series too."
        )

    def _is_at_stored_end(self, group: Group) -> bool:
        end = self.stored.end if self.stored else None
        return end is not None and end.dtype.kind == group.origin.dtype.kind and bool(end == group.origin)

    def _sums(self, instances: Sequence[Series], latest: Group | None, above: list[str]) -> list[Series]:
        """The series `above` the instances that are not among them. Those that cannot be made are warned of."""
        given = dict.fromkeys(one.id for one in instances)
        if unknown := [key for key in given if key not in self.hierarchy.level_of]:
            text = f"The model's hierarchy does not have {listed(unknown)}, so no sum includes them."
            warnings.warn(text, stacklevel=2)
        if latest is None:
            return []
        if lacking := [key for key in above if key not in latest.series and key not in given]:
            text = f"Left out the sums {listed(lacking)}, as {listed(latest.absent)} are not known{_until(latest)}."
            warnings.warn(text, stacklevel=2)
        return [latest.member(key, instances[0]) for key in above if key in latest.series and key not in given]


def _until(group: Group) -> str:
    return f" up to {format_times(np.array([group.origin]))[0]}"


def _since(series: Sum, start: Any) -> Sum:
    if start is None or np.isnan((cut := series[int(np.searchsorted(series.time, start)) :]).values).all():
        return series
    return replace(series, time=cut.time, values=cut.values, covariates=cut.covariates)


def _extended(series: Series, calendar: NDArray[Any], spec: ForecastSpec) -> Series:
    """The series with missing values up to the end of the `calendar`."""
    if series.time[-1] == calendar[-1]:
        return series
    time, given = np.concatenate([series.time, calendar[calendar > series.time[-1]]]), series.covariates
    if given is not None:
        given = Covariates(padded(given.past, len(time)), padded(given.known, len(time) + spec.horizon), given.static)
    return with_computed_covariates(Series(series.id, time, padded(series.values, len(time)), given), spec)
