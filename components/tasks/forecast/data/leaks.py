"""Detect known covariates that are copies of the target, and so would leak it to a model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.series import Floats, series_of
from seqarena.components.tasks.forecast.data.spec import Covariate

_SAME_LEVELS, _SAME_CHANGES, _RELATED_SEASONAL_CHANGES = 0.98, 0.95, 0.3  # correlations
_RECENT_STEPS = 1000
_MIN_CHANGES = 7
_CHANGES_BEYOND_CHANCE = 30
_MANY_SERIES = 0.1
_MANY_VALUES = 8


def check_leaks(
    train: pd.DataFrame, covariates: Sequence[Covariate], confirm_known: Sequence[str], horizon: int, season: int
) -> tuple[Covariate, ...]:
    """Refuse any known covariate that copies the target, except those of `confirm_known`, which are flagged."""
    known = [one.name for one in covariates if one.kind == "known"]
    confirmed = {lookup(name, known): name for name in confirm_known}
    if None in confirmed:
        cure = f"Those are {listed(known)}." if known else "Name it in --known-covariates too, or leave it out."
        raise InputError(f"--confirm-known names '{confirmed[None]}', which is not a known covariate. {cure}")
    for one in covariates:
        if one.kind == "known" and one.categories is None and one.name not in confirmed:
            _refuse_copy(train, one, horizon, season)
    return tuple(one.model_copy(update={"confirmed": one.name in confirmed}) for one in covariates)


def _refuse_copy(train: pd.DataFrame, covariate: Covariate, horizon: int, season: int) -> None:
    """Refuse a known covariate of numbers that copies the target, in one long series or in many short ones."""
    judged, copies, certain = 0, {}, False
    for key, series in series_of(train, [covariate]).items():
        assert series.covariates is not None
        values, column = series.values[-_RECENT_STEPS:], series.covariates.known[-_RECENT_STEPS:, 0]
        if (changes := int(np.count_nonzero(np.diff(values[~np.isnan(values + column)])))) < _MIN_CHANGES:
            continue
        judged += 1
        for delay in sorted({0, _likeliest_delay(column, values, horizon)}):
            if _is_copy(column, pd.Series(values).shift(delay).to_numpy(), horizon, season):
                copies[key], certain = delay, certain or changes >= _CHANGES_BEYOND_CHANCE
                break
    if certain or (copies and len(copies) >= _MANY_SERIES * judged):
        delay = min(copies.values(), key=abs)
        when = "later" if delay < 0 else "before, which is within the horizon,"
        late = f" from {counted(abs(delay), 'step')} {when}" if delay else ""
        raise InputError(
            f"The known covariate '{covariate.name}' is nearly a copy of the target{late} in the series "
            f"{listed(copies)}. That is a leak: the models would be handed the answer. Give it to "
            f"--past-covariates, or if it really is known a whole horizon ahead, add --confirm-known "
            f"{covariate.name}."
        )


def _likeliest_delay(column: Floats, values: Floats, horizon: int) -> int:
    """The delay, shorter than the horizon, at which the column's changes are most like the target's.

    It is negative for a copy of later values, which a model finds in the column's past.
    """
    longest = min(horizon - 1, len(values) // 4)
    ours, theirs = (np.nan_to_num(np.diff(one)) for one in (column, values))
    return int(np.abs(np.correlate(np.pad(ours, longest), theirs)).argmax()) - longest


def _is_copy(column: Floats, values: Floats, horizon: int, season: int) -> bool:
    """Whether the column is a linear function of the values or, going by ranks, a monotone one, up to some noise."""
    pair = np.stack([column, values])
    pair[:, np.isnan(pair).any(axis=0)] = np.nan
    levels, distinct = (len(np.unique(row[~np.isnan(row)])) for row in pair)
    if levels < min(_MANY_VALUES, distinct / 2):
        return False  # a switch, such as a promotion, may explain nearly all of the target without being made from it
    ranks = np.where(np.isnan(pair), np.nan, [np.searchsorted(np.sort(row), row) for row in pair])
    return _is_multiple(pair) or any(_move_together(one, horizon, season) for one in (pair, ranks))


def _is_multiple(pair: Floats) -> bool:
    """Whether the column is an exact multiple of the target. This catches a straight line, whose changes never vary."""
    column, values = pair[:, ~np.isnan(pair[0])]
    if not (column.any() and values.any()):
        return False
    return bool(np.allclose(column, values * (column @ values) / (values @ values), rtol=1e-9, atol=0))


def _move_together(pair: Floats, horizon: int, season: int) -> bool:
    """Whether levels, changes and seasonal changes all correlate. Trends share the first, cycles the first two."""
    if not abs(levels := _correlation(pair)) > _SAME_LEVELS:
        return False
    pair = pair * [[np.sign(levels)], [1]]
    if season > 1:
        seasonal = pair[:, season:] - pair[:, :-season]
        if _varies(seasonal[1], pair[1]) and not _correlation(seasonal) > _RELATED_SEASONAL_CHANGES:
            return False
    pair = pair[:, ~np.isnan(pair[0])]
    # Noise on a copy of a smooth series drowns the changes of one step, but not those of a horizon.
    changes = np.diff(pair[0])
    lags = {1, max(min(horizon, pair.shape[1] // 20), 1)} if changes.min() < 0 < changes.max() else {1}
    return any(_correlation(pair[:, lag:] - pair[:, :-lag]) > _SAME_CHANGES for lag in lags)


def _varies(changes: Floats, values: Floats) -> bool:
    """Whether there are enough changes to judge, and they differ by more than rounding."""
    changes = changes[~np.isnan(changes)]
    return len(changes) >= _MIN_CHANGES and bool(changes.std() > 1e-9 * np.nanstd(values))


def _correlation(pair: Floats) -> float:
    """The correlation of the two rows; NaN if there are too few steps, or either row is constant."""
    pair = pair[:, ~np.isnan(pair[0])]
    if pair.shape[1] < _MIN_CHANGES or not np.ptp(pair, axis=1).all():
        return np.nan
    return float(np.asarray(np.corrcoef(pair))[0, 1])
