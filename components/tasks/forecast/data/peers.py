"""Summarise the established series, and find those whose static covariates are nearest to a new series'."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.data.calendars.calendar import format_times, mean_step, parse_times, positions
from seqarena.components.tasks.forecast.data.demand import has_stopped
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec, Peer, Peers

_MOST_PEERS, _FEWEST_PEERS = 500, 3
_MOST_PHASES = 96
_SEASONS = 4
_NEW_STEPS = (8, 28)
_MOST_STEPS, _UNDATED_STEPS = 400, 100


def fit_peers(train: pd.DataFrame, spec: ForecastSpec) -> Peers | None:
    """Summarise a sample of the training part's series. None if no static covariate says which are alike."""
    if not spec.covariates_of("static"):
        return None
    every = [one for one in series_of(train, spec.covariates).values() if not np.isnan(one.values).all()]
    # A series is new only beside others that are much longer.
    new_steps = max(min(int(np.clip(_SEASONS * spec.season, *_NEW_STEPS)), spec.typical_length // 2), 1)
    established = (one for one in every if _is_established(one, spec, new_steps))
    year = round(mean_step("YS") / mean_step(spec.frequency)) if spec.frequency else _UNDATED_STEPS
    steps = max(_SEASONS * spec.season, min(year, _MOST_STEPS), 2 * new_steps)
    sample = [_latest(one, steps) for one in _spread_over_groups(established) or _spread_over_groups(every)]
    has_phases = spec.frequency is not None and spec.season <= min(_MOST_PHASES, spec.typical_length // 2)
    known = spec.covariates_of("known")
    peers = Peers(
        series=(),
        new_steps=new_steps,
        phases=spec.season if has_phases else 1,
        switches=tuple(place for place, one in enumerate(known) if one.bounds == (0, 1)),
        last_time=format_times(parse_times([one.cutoff for one in spec.series.values()]).max(keepdims=True))[0],
        non_negative=not (train["value"] < 0).any(),
    )
    summaries = tuple(_summary(one, peers, spec) for one in sample)
    # Where series wander, as prices do, a last value says more than any level. Only a series with none borrows.
    wander = np.mean([peer.variance > _mean_squared_change(one) for peer, one in zip(summaries, sample, strict=True)])
    return peers.model_copy(update={"series": summaries, "new_steps": 1 if wander > 0.5 else new_steps})


def nearest_peers(static: Floats, peers: Peers, spec: ForecastSpec) -> list[Peer]:
    """The peers that share the most of these `static` covariates, and the next nearest if those are very few.

    Another word counts as one standard deviation of a number. A covariate that the new series lacks does not count.
    """
    covariates = spec.covariates_of("static")
    theirs = np.array([peer.static for peer in peers.series], dtype=np.float64)
    apart = np.abs(theirs - static) / [one.scale for one in covariates]
    apart = np.where([one.categories is not None for one in covariates], np.minimum(apart, 1), apart)
    distance = np.nan_to_num(apart, nan=1.0)[:, ~np.isnan(static)].sum(1)
    reach = 0 if (distance == 0).sum() > 1 else np.sort(distance)[:_FEWEST_PEERS][-1]
    return [peers.series[place] for place in np.flatnonzero(distance <= reach)]


def causes(times: NDArray[Any], known: Floats, peers: Peers, frequency: str | None) -> Floats:
    """[steps, effects]: which phase each step is at, and which switches are on. Steps without dates have no phase."""
    phases = np.full((len(times), peers.phases), 1 / peers.phases)
    if frequency and times.dtype.kind == "M":
        places = positions(np.concatenate([parse_times([peers.last_time]), times]), frequency)
        phases = np.eye(peers.phases)[np.rint(places[1:] - places[0]).astype(np.int64) % peers.phases]
    switches = np.zeros((len(times), len(peers.switches)))
    switches[: len(known)] = np.nan_to_num(known[: len(times), list(peers.switches)]).clip(0, 1)
    return np.column_stack([phases, switches])


def _is_established(series: Series, spec: ForecastSpec, new_steps: int) -> bool:
    return (
        int(np.count_nonzero(~np.isnan(series.values))) >= new_steps
        and spec.frequency_of(series.id) == spec.frequency
        and not has_stopped(series.values, spec.season, spec.horizon)
    )


def _spread_over_groups(series: Iterable[Series]) -> list[Series]:
    """A bounded random sample, taken in turn from each group of equal static covariates, so that small ones stay."""
    groups, every = defaultdict(list), list(series)
    for place in np.random.default_rng(0).permutation(len(every)):
        given = every[place].covariates
        assert given is not None
        groups[given.static.tobytes()].append(every[place])
    in_turn = chain.from_iterable(zip_longest(*groups.values()))
    return list(islice((one for one in in_turn if one is not None), _MOST_PEERS))


def _latest(series: Series, steps: int) -> Series:
    end = int(np.flatnonzero(~np.isnan(series.values))[-1]) + 1
    return series[max(end - steps, 0) : end]


def _summary(series: Series, peers: Peers, spec: ForecastSpec) -> Peer:
    assert series.covariates is not None
    observed = ~np.isnan(series.values)
    values, design = series.values[observed], causes(series.time, series.covariates.known, peers, spec.frequency)
    level, design = float(values.mean()), design[observed]
    effects, _, rank, _ = np.linalg.lstsq(design, values - level, rcond=None)
    variance = float(np.square(values - level - design @ effects).sum() / max(len(values) - rank, 1))
    return Peer(
        static=tuple(None if np.isnan(value) else value for value in series.covariates.static.tolist()),
        level=level,
        variance=variance,
        effects=tuple(float(f"{effect:.4g}") for effect in effects),
    )


def _mean_squared_change(series: Series) -> float:
    changes = np.diff(series.values[~np.isnan(series.values)])
    return float(np.square(changes).mean()) if len(changes) else np.inf
