"""Turn a canonical table of series into the instances of a request."""

from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.tables.canonical import COVARIATE, spans_by_id
from seqarena.components.data.tables.dataset import Roles


def series_instances(
    frame: pd.DataFrame, roles: Roles | None = None, future: pd.DataFrame | None = None
) -> list[dict[str, Any]]:
    """Each series of a canonical table as a forecast instance, with the covariates of `roles`."""
    codes, distinct = frame["time"].factorize()
    times = np.array(format_times(distinct.to_numpy()), dtype=object)  # series share their times' strings
    values, spans = frame["value"].to_numpy(), spans_by_id(frame)
    instances: list[dict[str, Any]] = [
        {"id": key, "time": times[codes[rows]].tolist(), "values": _cells(values[rows])} for key, rows in spans.items()
    ]
    ahead = {} if future is None else spans_by_id(future)
    for name, kind in roles.covariates if roles else ():
        column = frame[COVARIATE + name].to_numpy()
        later = column[:0] if future is None else future[COVARIATE + name].to_numpy()
        for instance, (key, rows) in zip(instances, spans.items(), strict=True):
            cells = _cells(column[rows]) + (_cells(later[ahead[key]]) if kind == "known" and key in ahead else [])
            instance.setdefault("covariates", {})[name] = cells[0] if kind == "static" else cells
    return instances


def _cells(column: np.ndarray) -> list[Any]:
    return list(np.where(pd.isna(column), np.array(None), column).tolist())
