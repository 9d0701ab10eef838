"""Each series' weight in the metrics, from the column that --weight names."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed
from seqarena.components.data.tables.canonical import WEIGHT
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.series import LARGEST


def fit_weights(
    name: str | None, rows: pd.DataFrame, train: pd.DataFrame, scored: Collection[str], diagnostics: Diagnostics
) -> dict[str, float]:
    """Each series' mean of the column `name` in the training part, scaled so that the weights average 1.

    Args:
        name: The user's column, or None for equal weights, which gives an empty result.
        rows: All the rows, which are checked.
        train: The training part.
        scored: The series that have a validation part.
        diagnostics: Receives what the weights mean.
    """
    if name is None:
        return {}
    if len(bad := rows[(rows[WEIGHT] < 0) | (rows[WEIGHT] > LARGEST)]):
        problem = "negative" if bad[WEIGHT].min() < 0 else f"above {LARGEST:g}"
        raise InputError(f"The weight '{name}' is {problem} on {at_lines(bad['line'])}. Give a number from 0 upwards.")
    in_training = train.groupby("id", observed=True)[WEIGHT]
    # Like a static covariate, a weight may be stated on any one row.
    weights = in_training.mean().fillna(rows.groupby("id", observed=True)[WEIGHT].first())
    if len(absent := weights.index[weights.isna()]):
        raise InputError(
            f"The weight '{name}' is missing for the series {listed(absent)}. Give each series one, or 0 to leave it "
            "out of the metrics."
        )
    if not weights[list(scored)].any():
        raise InputError(f"The weight '{name}' is zero for every series that can be scored, so nothing would count.")
    varies = bool(np.any(in_training.min() < in_training.max()))
    how = f"its mean of '{name}' in the training part" if varies else f"'{name}'"
    diagnostics.notes.append(f"The metrics weigh each series by {how}.")
    return {str(key): float(weight) for key, weight in (weights / weights.mean()).items()}
