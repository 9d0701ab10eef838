"""Whole forecasting runs against published test files, one at a time, as rows of a table in docs/benchmarks.md.

python -m benchmarks.forecasts DATA_FOLDER [SET ...] [--autogluon PYTHON]

A run sees the training file alone. Its forecasts are scored here, by code that shares nothing with the product's.
"""

import argparse
import io
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

import seqarena as package
from benchmarks.command import print_header, print_row, seqarena
from benchmarks.leaderboards import SETS, Competition, scores, windows


def our_forecasts(competition: Competition, data: Path, workspace: Path) -> tuple[pd.DataFrame, str, str]:
    """The forecasts of a default race's winner, the seconds taken, and the winner."""
    flags = [f"--horizon={competition.horizon}", f"--budget={competition.minutes}m", "--test-size=0"]
    if competition.known:
        flags += ["--target=y", f"--known-covariates={','.join(competition.known)}"]
    if competition.hierarchy:
        flags.append(f"--hierarchy={data / competition.hierarchy}")
    if competition.names_season:
        flags.append(f"--season={competition.season}")
    result, training = seqarena("run", competition.file(data, "train"), *flags, "--name=race", "--workspace", workspace)

    began = time.time()
    model = package.load("race", workspace=workspace)
    rows = []
    for history, future in windows(competition, data):
        ahead = dict(iter(future.groupby("unique_id")))
        instances = [_instance(past, ahead[key], competition.known) for key, past in history.groupby("unique_id")]
        for prediction in model.predict(instances):
            quantiles = {f"q{level}": values for level, values in prediction["quantiles"].items()}
            point = {"yhat": prediction["forecast"], "mean": prediction.get("mean")}
            rows.append(ahead[prediction["id"]][["unique_id", "ds"]].assign(**point, **quantiles))
    winner = result["winner"]
    members = ", ".join(f"{weight:.0%} `{family}`" for family, weight in (winner["members"] or {}).items())
    return pd.concat(rows), f"{training:.0f} + {time.time() - began:.0f}", members or f"`{winner['family']}`"


def _instance(past: pd.DataFrame, future: pd.DataFrame, known: tuple[str, ...]) -> dict[str, object]:
    values = past["y"].astype(object).where(past["y"].notna(), None)
    instance = {"id": past["unique_id"].iloc[0], "time": past["ds"].tolist(), "values": values.tolist()}
    return instance | ({"covariates": {name: [*past[name], *future[name]] for name in known}} if known else {})


def peer_forecasts(name: str, data: Path, python: Path) -> tuple[pd.DataFrame, str, str]:
    """The same from AutoGluon, which needs an environment of its own."""
    began = time.time()
    command = [python, "-m", "benchmarks.forecasts_peer", data, name]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    return pd.read_json(io.StringIO(printed), orient="table"), f"{time.time() - began:.0f}", "AutoGluon"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds forecast/ and suite/, with NAME_train.csv and NAME_test.csv")
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"all by default: {', '.join(SETS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each workspace and its forecasts in this folder")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="run AutoGluon too, with this interpreter")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - SETS.keys():
        parser.error(f"unknown sets: {', '.join(sorted(unknown))}")
    print_header("Set", "MASE", "Over seasonal naive's", "WQL", "Inside the 80% interval", "Seconds", "Winner")
    for name in arguments.sets or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)) / name
            runs = [our_forecasts(SETS[name], arguments.data, folder)]
            runs[0][0].to_csv(folder / "forecasts.csv", index=False)
        if arguments.autogluon:
            runs.append(peer_forecasts(name, arguments.data, arguments.autogluon))
        for forecasts, seconds, winner in runs:
            mase, relative, wql, coverage = scores(SETS[name], arguments.data, forecasts)
            print_row(name, f"{mase:.3f}", f"{relative:.3f}", f"{wql:.4f}", f"{coverage:.1%}", seconds, winner)


if __name__ == "__main__":
    main()
