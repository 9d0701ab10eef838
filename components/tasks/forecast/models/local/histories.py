"""The part of a series that a per-series model is fitted on."""

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, fill_forward

HISTORY = 300
_SEASONS_OF_HISTORY = 8
_MIN_HISTORY = 8
_MAX_MISSING = 0.5


def usual_steps(season: int) -> int:
    return max(HISTORY, _SEASONS_OF_HISTORY * season)


def fittable(values: Floats, season: int, steps: int = 0) -> Floats | None:
    """The last `max(steps, usual_steps)` values with gaps filled; None if too few, constant or mostly missing."""
    values = values[-max(steps, usual_steps(season)) :]
    values = values[np.argmax(~np.isnan(values)) :]
    missing = np.isnan(values)
    if (~missing).sum() < _MIN_HISTORY or missing.mean() > _MAX_MISSING or np.nanmin(values) == np.nanmax(values):
        return None
    return fill_forward(fill_by_phase(values, season))


def shown_season(history: Floats, season: int) -> int:
    """`season` if the history holds it twice over, else 1."""
    return season if len(history) >= 2 * season + 2 else 1


def fill_by_phase(values: Floats, season: int) -> Floats:
    """Each gap filled from the latest season that has a value at its phase."""
    if not np.isnan(values).any():
        return values
    seasons = np.concatenate([np.full(-len(values) % season, np.nan), values]).reshape(-1, season)
    return fill_forward(seasons, axis=0).ravel()[-len(values) :]
