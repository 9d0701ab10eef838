"""A row for each series and each sum of series: what it is expected to be, and how far off it was in the test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.tasks.forecast.data.hierarchy import BOTTOM, TOTAL
from seqarena.components.tasks.forecast.report.outlook import ENOUGH, HIGH, LOW, Outlook, SeriesOutlook

_TOTALS = ["previous_total", "total_mean", f"total_{LOW}", f"total_{HIGH}", f"total_{ENOUGH}"]


def errors_by_series(cases: pd.DataFrame) -> pd.DataFrame:
    """By id, the test errors as shares of the actual values: of the steps, of each horizon's total, and the bias.

    `cases` is that of the winner's `breakdown`. The error of a step is that of the median, and the rest go by the mean.
    """
    surplus = cases["mean"] - cases["actual"]
    sums = cases.assign(surplus=surplus, miss=surplus.abs()).groupby("id", sort=False).sum()
    shares = sums[["error", "miss", "surplus"]].div(sums["size"].where(sums["size"] > 0), axis="index")
    return shares.set_axis(["test_step_error", "test_total_error", "test_bias"], axis="columns")


def series_table(outlook: Outlook, cases: pd.DataFrame) -> pd.DataFrame:
    """The table that the reader can download, indexed by id. The sums come first, and the largest within a level."""
    table = pd.DataFrame([_row(one, outlook.horizon) for one in outlook.forecasts]).set_index("id")
    table = table.join(errors_by_series(cases))
    if outlook.parts is not None:
        everything = pd.Series(TOTAL, outlook.parts.index)
        levels = {TOTAL: everything} | {name: f"{name} " + outlook.parts[name] for name in outlook.parts}
        table = pd.concat([*(_sums(table, cases, name, keys) for name, keys in levels.items()), table])
    sizes = table["level"].map(table["level"].value_counts()).astype(float).where(table["level"] != BOTTOM, np.inf)
    return table.assign(size=sizes.to_numpy()).sort_values(["size", "level"], kind="stable").drop(columns="size")


def _row(forecast: SeriesOutlook, horizon: int) -> dict[str, Any]:
    prediction, observed = forecast.prediction, forecast.past[~np.isnan(forecast.past)]
    total: Mapping[str, Any] = prediction["total"]
    return {
        "id": prediction["id"],
        "level": prediction.get("level") or BOTTOM,
        "from": prediction["time"][0],
        "to": prediction["time"][-1],
        "latest_value": observed[-1] if len(observed) else np.nan,
        "last_mean": prediction["mean"][-1],
        **{f"last_{level}": prediction["quantiles"][level][-1] for level in (LOW, HIGH)},
        "previous_total": np.nansum(forecast.past[-horizon:]),
        "total_mean": total["mean"],
        **{f"total_{level}": value for level, value in total["quantiles"].items()},
    }


def _sums(table: pd.DataFrame, cases: pd.DataFrame, level: str, keys: pd.Series) -> pd.DataFrame:
    """The rows of the sums of the series that share one of the `keys`. Their quantiles are summed too."""
    groups = table.groupby(keys.reindex(table.index).to_numpy())
    sums = groups[_TOTALS].sum().assign(level=level, to=groups["to"].max(), **{"from": groups["from"].min()})
    tested = cases.assign(id=cases["id"].map(keys)).groupby(["id", "origin"], as_index=False).sum()
    errors = errors_by_series(tested).drop(columns="test_step_error")
    return sums.join(errors).sort_values("total_mean", ascending=False).reindex(columns=table.columns).rename_axis("id")
