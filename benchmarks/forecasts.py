"""Whole forecasting runs against published test files, one at a time, as rows of a table in docs/benchmarks.md.

python benchmarks/forecasts.py DATA_FOLDER [SET ...]

A run sees the training file alone. What `seqarena predict` then prints is scored here, by code that shares nothing
with the product's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Competition(NamedTuple):
    stem: str
    horizon: int
    season: int
    """For MASE's scale. The run is left to find the season by itself."""
    flags: tuple[str, ...] = ()


SETS = {
    "m4-hourly": Competition("m4_hourly", 48, 24),
    "m4-hourly-lstm": Competition("m4_hourly", 48, 24, ("--families=lstm",)),
    "tourism-quarterly": Competition("tourism_quarterly", 8, 4),
    "tourism-monthly": Competition("tourism_monthly", 24, 12),
}


def seqarena(*arguments: str | Path) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "seqarena", *arguments, "--json"]
    return dict(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def scores(predictions: list[dict[str, Any]], train: Path, test: Path, season: int) -> tuple[float, float]:
    """MASE, and the share of points inside the 80% interval."""
    history, future = (
        {str(key): rows.to_numpy() for key, rows in pd.read_csv(file).groupby("unique_id")["y"]}
        for file in (train, test)
    )
    assert sorted(prediction["id"] for prediction in predictions) == sorted(future)
    errors, inside = [], []
    for prediction in predictions:
        past, actual, bands = history[prediction["id"]], future[prediction["id"]], prediction["quantiles"]
        errors.append(np.abs(actual - prediction["forecast"]).mean() / np.abs(past[season:] - past[:-season]).mean())
        inside.append((bands["0.1"] <= actual) & (actual <= bands["0.9"]))
    return float(np.mean(errors)), float(np.mean(inside))


def table_row(name: str, data: Path, workspace: Path) -> str:
    competition = SETS[name]
    (train,) = data.glob(f"{competition.stem}_train.csv*")
    flags = [f"--horizon={competition.horizon}", "--budget=5m", "--test-size=0", *competition.flags]
    began = time.time()
    winner = seqarena("run", train, *flags, "--name", name, "--workspace", workspace)["winner"]
    trained = time.time()
    predictions = seqarena("predict", name, "--workspace", workspace)["predictions"]
    seconds = f"{trained - began:.0f} + {time.time() - trained:.0f}"
    mase, coverage = scores(predictions, train, data / f"{competition.stem}_test.csv", competition.season)
    members = ", ".join(f"{weight:.0%} `{family}`" for family, weight in (winner["members"] or {}).items())
    return f"| {name} | {mase:.3f} | {coverage:.1%} | {seconds} | {members or '`' + winner['family'] + '`'} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds STEM_train.csv and STEM_test.csv, as unique_id,ds,y")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"all by default: {', '.join(SETS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each run's workspace in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - SETS.keys():
        parser.error(f"unknown sets: {', '.join(sorted(unknown))}")
    for name in arguments.sets or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            print(table_row(name, arguments.data, (arguments.keep or Path(scratch)) / name), flush=True)


if __name__ == "__main__":
    main()
