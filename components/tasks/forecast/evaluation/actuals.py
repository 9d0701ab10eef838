"""Complete a table of actual values with the covariates that a model's stored history has for those times."""

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.data.tables.canonical import COVARIATE, rows_by_id, taken, without_future
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.matching import cells_at, in_order, places_in, with_future_rows


def with_stored_covariates(
    rows: pd.DataFrame, table: pd.DataFrame | None, roles: Roles
) -> tuple[pd.DataFrame, list[str]]:
    """`rows` with each covariate of `roles` that they lack, from the stored `table`; and warnings about those."""
    absent = {name: kind for name, kind in roles.covariates if lookup(COVARIATE + name, [*rows]) is None}
    if not absent:
        return rows, []
    lack = f"The data has no column for the covariates {listed(absent)}"
    if table is None:
        raise InputError(f"{lack}, and the model's history, which would have them, is not at hand.")
    history, future = without_future(table)
    stored, known = with_future_rows(history, future), [name for name, kind in absent.items() if kind == "known"]
    if future is not None and known:  # a forecast reads the plan for its whole horizon, also where no actual is given
        planned = future["id"].isin(rows["id"].unique()).to_numpy() & (places_in(rows, future) < 0)
        rows = in_order([rows, taken(future, planned).reindex(columns=rows.columns)], rows)

    places, first_rows, own = places_in(stored, rows), rows_by_id(stored), np.full(len(rows), -1)
    for key, group in rows_by_id(rows).items():
        own[group] = first_rows[key][0] if key in first_rows else -1
    for name, kind in absent.items():
        column = stored[lookup(COVARIATE + name, [*stored])]
        rows[COVARIATE + name] = cells_at(column, own if kind == "static" else places)

    warnings, is_given = [], rows["value"].notna().to_numpy()
    if (past := [name for name, kind in absent.items() if kind == "past"]) and (is_given & (places < 0)).any():
        warnings.append(
            f"The data lacks {listed(past)}, which forecasts from after the stored history take as missing."
        )
    is_covered = places >= 0 if known else own >= 0
    if not (is_given & is_covered).any():
        raise InputError(f"{lack}, and the model's history has them for none of its rows. Add those columns.")
    if (left_out := is_given & ~is_covered).any():
        warnings.append(
            f"Left out {counted(left_out.sum(), 'value')} of {listed(rows['id'][left_out].unique())}, for which "
            f"neither the data nor the model's history has {listed(known or absent)}."
        )
    return taken(rows, is_covered), warnings
