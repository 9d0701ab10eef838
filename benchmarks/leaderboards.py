"""Public forecasting tasks, and their scores as the fev and GIFT-Eval leaderboards compute them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

LEVELS = np.arange(1, 10) / 10


class Competition(NamedTuple):
    stem: str
    horizon: int
    season: int
    """For MASE's scale."""
    minutes: int = 2
    known: tuple[str, ...] = ()
    hierarchy: str = ""
    names_season: bool = True
    """Whether the run is told the season, as the leaderboard's models were, or left to find it."""

    def file(self, data: Path, part: str) -> Path:
        (found,) = data.glob(f"{self.stem}_{part}.csv*")
        return found


SETS = {
    "m1_yearly": Competition("suite/m1_yearly", 6, 1),
    "m1_quarterly": Competition("suite/m1_quarterly", 8, 4),
    "m3_yearly": Competition("suite/m3_yearly", 6, 1),
    "covid_deaths": Competition("suite/covid_deaths", 30, 1),
    "nn5_weekly": Competition("suite/nn5_weekly", 8, 1),
    "exchange_rate": Competition("suite/exchange_rate", 30, 5),
    "epf_de": Competition("suite/epf_de", 24, 24, 4, ("wind_power_forecast", "ampirion_zonal_load_forecast")),
    "epf_pjm": Competition("suite/epf_pjm", 24, 24, 4, ("system_load_forecast", "zonal_comed_load_forecast")),
    "m4_hourly": Competition("forecast/m4_hourly", 48, 24, 5, names_season=False),
    "tourism_quarterly": Competition("forecast/tourism_quarterly", 8, 4, names_season=False),
    "car_parts": Competition("suite/car_parts", 12, 12),
    "australian_tourism": Competition(
        "suite/australian_tourism", 8, 4, hierarchy="suite/australian_tourism_hierarchy.csv"
    ),
}


def windows(competition: Competition, data: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each horizon of the test file, after all the rows that precede it."""
    train, test = (pd.read_csv(competition.file(data, part), dtype={"unique_id": str}) for part in ("train", "test"))
    window = test.groupby("unique_id").cumcount() // competition.horizon
    for number in range(window.max() + 1):
        yield pd.concat([train, test[window < number]]), test[window == number]


def scores(competition: Competition, data: Path, forecasts: pd.DataFrame) -> tuple[float, float, float, float]:
    """MASE, MASE over seasonal naive's, WQL and the coverage of the 80% interval, each a mean over windows.

    Missing values are left out, and so is a series whose scale is zero from MASE.
    """
    season, found = competition.season, []
    for history, future in windows(competition, data):
        rows = future.assign(step=future.groupby("unique_id").cumcount())
        rows = rows.merge(forecasts, on=["unique_id", "ds"], validate="1:1").dropna(subset="y")
        assert len(rows) == future["y"].count()
        past = history.groupby("unique_id")["y"]
        scale = rows["unique_id"].map(past.diff(season).abs().groupby(history["unique_id"].to_numpy()).mean())
        last = {key: values.ffill().to_numpy()[-season:] for key, values in past}
        naive = [last[key][step % season] for key, step in zip(rows["unique_id"], rows["step"], strict=True)]
        ours, theirs = (((rows["y"] - point).abs() / scale)[scale > 0].mean() for point in (rows["yhat"], naive))
        miss = rows[["y"]].to_numpy() - rows[[f"q{level}" for level in LEVELS]].to_numpy()
        wql = 2 * np.maximum(LEVELS * miss, (LEVELS - 1) * miss).mean() / rows["y"].abs().mean()
        found.append((ours, theirs, wql, rows["y"].between(rows["q0.1"], rows["q0.9"]).mean()))
    ours, theirs, wql, coverage = np.mean(found, axis=0).tolist()
    return ours, ours / theirs, wql, coverage
