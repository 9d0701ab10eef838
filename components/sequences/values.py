"""A sequence as a [steps, channels] array: made from a user's lists, checked, repaired, and kept in a table."""

from collections.abc import Sequence
from itertools import chain
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import brief, counted
from seqarena.components.core.requests import describe
from seqarena.components.data.values.sentinels import matches
from seqarena.components.evaluation.counts import Floats

Singles: TypeAlias = NDArray[np.float32]

MOST_STEPS, MOST_CHANNELS, MOST_VALUES = 100_000, 1_000, 1_000_000
"""The limits of one sequence."""

_LARGEST = 1e100  # sums of squares must stay finite
_LISTS = (list, tuple, np.ndarray)


def as_array(given: object) -> Floats:
    """A list of numbers, or a list of such lists, as a two-dimensional array with NaN for null."""
    if isinstance(given, pd.Series | pd.DataFrame):
        given = given.to_numpy()
    if isinstance(given, np.ndarray) and given.dtype.kind in "iuf" and given.ndim in (1, 2):
        return np.asarray(given[:, None] if given.ndim == 1 else given, dtype=np.float64)
    if not isinstance(given, _LISTS) or (isinstance(given, np.ndarray) and not given.ndim):
        raise InputError(f"'values' must be a list of numbers, or a list of such lists, not {describe(given)}.")
    is_nested = len(given) > 0 and isinstance(given[0], _LISTS)
    width = len(given[0]) if is_nested else 1
    _check_count(len(given) * width)
    for index, row in enumerate(given if is_nested else ()):
        if not isinstance(row, _LISTS) or len(row) != width:
            raise InputError(f"values[{index}] must be a list of {counted(width, 'number')}, as values[0] is.")
    items = list(chain.from_iterable(given) if is_nested else given)
    if odd := {kind for kind in set(map(type, items)) if kind is bool or not issubclass(kind, Real | None)}:
        index, item = next((i, item) for i, item in enumerate(items) if type(item) in odd)
        place = f"[{index // width}][{index % width}]" if is_nested else f"[{index}]"
        raise InputError(f"values{place} is {brief(item)}, not a number. Write null for a missing value.")
    try:
        return np.array(items, dtype=np.float64).reshape(len(given), width)
    except OverflowError:
        raise InputError("'values' holds a number that is too large.") from None


def checked(values: Floats) -> Floats:
    """`values` without the empty steps at their end, which pad a shorter sequence. Refuses any over the limits."""
    _check_count(values.size)
    observed = np.flatnonzero(~np.isnan(values).all(axis=1))
    values = values[: observed[-1] + 1 if len(observed) else 0]
    for count, most, noun in zip(values.shape, (MOST_STEPS, MOST_CHANNELS), ("steps", "channels"), strict=True):
        if count > most:
            raise InputError(f"It has {count:,} {noun}, and the limit is {most:,}.")
    if (endless := np.abs(values) > _LARGEST).any():
        raise InputError(f"It holds {values[endless][0]:g}, and values must be finite and below {_LARGEST:g}.")
    return values


def blanked(values: Floats, missing: Sequence[str] | None) -> Floats:
    """`values` with NaN for the numbers among `missing`, which is the value of --missing."""
    for code in pd.to_numeric(pd.Series(missing), errors="coerce").dropna() if missing else ():
        values = np.where(matches(values, code), np.nan, values)
    return values


def interpolated(values: Floats, usual: Sequence[float]) -> Floats:
    """Fill each gap with a straight line, and a channel that has no value at all with its `usual` one."""
    if not (gaps := np.isnan(values)).any():
        return values
    values, steps = values.copy(), np.arange(len(values))
    for channel in np.flatnonzero(gaps.any(axis=0)).tolist():
        known = ~gaps[:, channel]
        values[:, channel] = np.interp(steps, steps[known], values[known, channel]) if known.any() else usual[channel]
    return values


def resampled(values: Singles, steps: int) -> Singles:
    """Stretch or shrink a sequence to `steps`. Shrinking averages, so that noise does not alias."""
    if len(values) == steps:
        return values
    if len(values) > steps:
        sums = np.concatenate([np.zeros_like(values[:1]), values]).cumsum(axis=0, dtype=np.float64)
        means = np.diff(_at(sums, np.linspace(0, len(values), steps + 1)), axis=0) * (steps / len(values))
        return means.astype(np.float32)
    return _at(values.astype(np.float64), np.linspace(0, len(values) - 1, steps)).astype(np.float32)


def packed(sequences: Sequence[Floats]) -> dict[str, pd.Series]:
    """The columns `values` and `channels` of a canonical table. Bytes take a fraction of the memory of lists."""
    cells = [values.astype("<f8").tobytes() for values in sequences]
    channels = [values.shape[1] for values in sequences]
    return {"values": pd.Series(cells, dtype=object), "channels": pd.Series(channels, dtype=np.int64)}


def unpacked(frame: pd.DataFrame) -> list[Floats]:
    """The sequences of a canonical table, as read-only arrays."""
    cells = zip(frame["values"], frame["channels"], strict=True)
    return [np.frombuffer(cell, "<f8").reshape(-1, channels) for cell, channels in cells]


def _check_count(values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(f"It has {values:,} values, and the limit for one sequence is {MOST_VALUES:,}.")


def _at(values: Floats, places: Floats) -> Floats:
    """The rows of `values` at fractional `places`."""
    before = places.astype(np.int64)
    after = np.minimum(before + 1, len(values) - 1)
    return np.asarray(values[before] + (places - before)[:, None] * (values[after] - values[before]))
