"""Detect a last step that was exported before it was complete: some series lack it, or all have only a part of it."""

import warnings

import numpy as np
import pandas as pd

from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.canonical import rows_by_id
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.reading.ends import end_together, series_ends

_SEASONS, _FEWEST_SAME_PHASE = 5, 8
_STEPS_COMPARED, _FEWEST_COMPARED = 90, 8
_REPORTED, _LOADED = 0.85, 0.75  # of what is usual; less is suspect if chance does not explain it
_DEVIATIONS = 3.5
_TOO_ERRATIC, _OFTEN = 0.1, 0.02
_MAD_TO_DEVIATION = 1.4826
_LEVEL_STEPS = 3


def incomplete_last_step(rows: pd.DataFrame, history: pd.DataFrame, season: int) -> str | None:
    """A clause that says why the last step of `rows`, which extend `history`, looks half loaded, if it does."""
    last, end = (table["time"][table["value"].notna()].max() for table in (rows, history))
    if last <= end or not end_together(series_ends(history)):
        return None  # series that end at different times have no common last step
    times = np.unique(rows["time"][rows["time"] <= last])[-(_SEASONS * season + _STEPS_COMPARED) :]
    values, reported = _by_step(rows, times, list(rows_by_id(history)))
    known_steps, when = int((times <= end).sum()), format_times(times[-1:])[0]
    if (usual := _usual_reports(reported, season, known_steps)) is not None:
        return f"only {int(reported[:, -1].sum()):,} series have a value at {when}, where about {usual:,.0f} are usual"
    if (share := _share_loaded(values, season, known_steps)) is not None:
        return f"the values at {when} are only {share:.0%} of the usual ones"
    return None


def _by_step(rows: pd.DataFrame, times: np.ndarray, keys: list[str]) -> tuple[Floats, Floats]:
    """[keys, times] both: the values, and 1 where a file had the value, rather than --fill."""
    rows = rows[rows["time"].between(times[0], times[-1]) & rows["id"].isin(keys)]
    cells = pd.Index(keys).get_indexer(rows["id"].astype(str)), np.searchsorted(times, rows["time"].to_numpy())
    values, reported = np.full((len(keys), len(times)), np.nan), np.zeros((len(keys), len(times)))
    values[cells], reported[cells] = rows["value"], rows["value"].notna() & (rows["line"] != 0)
    return values, reported


def _usual_reports(reported: Floats, season: int, known_steps: int) -> float | None:
    """How many series usually have a value at the last step's phase, if clearly fewer have one now."""
    earlier = reported[:, -1 - season :: -season][:, :_FEWEST_SAME_PHASE]
    if not earlier.size:
        return None
    chance = earlier.mean(1)
    # Where some series always report late, the history's own last step lacked them too.
    usual = min(chance.sum(), reported[:, known_steps - 1].sum()) if known_steps else chance.sum()
    deviation = np.sqrt((chance * (1 - chance)).sum())
    return float(usual) if reported[:, -1].sum() < min(_REPORTED * usual, usual - _DEVIATIONS * deviation) else None


def _share_loaded(values: Floats, season: int, known_steps: int) -> float | None:
    """The last step's share of its usual size, if that is smaller than the earlier steps' ups and downs explain."""
    ratios = _seasonal_ratios(_index(values), season)
    earlier = np.log(ratios[:-1][ratios[:-1] > 0])
    if len(earlier) < _FEWEST_COMPARED or np.isnan(ratios[-1]):
        return None
    usual = np.exp(centre := np.median(earlier))
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(earlier - centre))
    limit = min(_LOADED, np.exp(-_DEVIATIONS * deviation))
    if limit < _TOO_ERRATIC or np.mean(ratios[:-1] == 0) > _OFTEN:
        return None  # a few slow items may well sell nothing
    # A fall that the model's history ends on already is a new level, and no fault of this export.
    if len(latest := ratios[:known_steps][~np.isnan(ratios[:known_steps])][-_LEVEL_STEPS:]):
        usual = min(usual, np.median(latest))
    return float(ratios[-1] / usual) if ratios[-1] < usual * limit else None


def _index(values: Floats) -> Floats:
    """[steps]: the series that are never negative as one, about 1 on average. A steady one counts for most."""
    values = values[(values > 0).any(1) & ~(values < 0).any(1)]
    mean = np.nanmean(values, 1, keepdims=True)
    weight = mean / (np.nanvar(values, 1, keepdims=True) + (0.1 * mean) ** 2)
    usual = (weight * mean * ~np.isnan(values)).sum(0)
    return np.asarray(np.nansum(weight * values, 0) / np.where(usual > 0, usual, np.nan))


def _seasonal_ratios(index: Floats, season: int) -> Floats:
    """Each step over the median of its phase in the seasons before it; NaN where that is not above zero."""
    padded = np.concatenate([np.full(_SEASONS * season, np.nan), index])
    before = np.stack([padded[start : start + len(index)] for start in range(0, _SEASONS * season, season)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # the first season has none before it
        usual = np.nanmedian(before, 0)
    return np.asarray(index / np.where(usual > 0, usual, np.nan))
