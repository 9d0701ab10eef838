"""Build the request that forecasts the training series from their ends."""

import warnings
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.tables.canonical import taken
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.reading.ends import ended_series, series_ends
from seqarena.components.tasks.forecast.reading.instances import series_instances


def ended_in(history: pd.DataFrame, spec: ForecastSpec) -> list[str]:
    """The ids of the series that stopped long before most others."""
    return ended_series(series_ends(history), spec.frequency, spec.horizon)


def continuing_instances(
    history: pd.DataFrame, future: pd.DataFrame | None, spec: ForecastSpec, roles: Roles
) -> list[dict[str, Any]]:
    """An instance for each series of `history` that has not ended. Those left out are named in a warning."""
    ends = series_ends(history)
    if ended := ended_series(ends, spec.frequency, spec.horizon):
        warnings.warn(f"Left out {len(ended):,} series that ended long before the rest: {listed(ended)}.", stacklevel=5)
    if empty := [key for key in history["id"].unique() if key not in ends.index]:
        warnings.warn(f"Left out {len(empty):,} series with no value to continue: {listed(empty)}.", stacklevel=5)
    if ended or empty:
        history = taken(history, ~history["id"].isin([*ended, *empty]).to_numpy())
    if roles.known_covariates:
        steps = {} if future is None else future["id"].value_counts().to_dict()
        if short := [key for key in history["id"].unique() if steps.get(key, 0) < spec.horizon]:
            raise InputError(
                f"The model needs {listed(roles.known_covariates)} for the {spec.horizon} steps to forecast, and its "
                f"training data does not go that far for the series {listed(short)}. Give DATA that ends each "
                f"series with {spec.horizon} rows that have the known covariates and an empty target."
            )
    return series_instances(history, roles, future)
