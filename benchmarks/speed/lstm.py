"""The time for an LSTM to forecast M4 hourly, beside NeuralForecast's.

    python benchmarks/speed/lstm.py DATA_FOLDER --peer PYTHON

PYTHON has neuralforecast. Each tool's process reads the training file, fits and forecasts; the official test file is
scored here. Ours trains for one epoch, the least that it would be given.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.command import print_header, print_row, timed
from benchmarks.leaderboards import LEVELS, SETS, scores

M4 = SETS["m4_hourly"]


def forecast(train: Path) -> None:
    import seqarena

    fitted = seqarena.fit(train, family="lstm", settings={"epochs": 1}, horizon=M4.horizon, test_size=0)
    print(json.dumps({"predictions": fitted.model.predict(train), "fit_seconds": fitted.fit_seconds}))


def mase(predictions: list[dict[str, Any]], data: Path) -> float:
    forecasts = {one["id"]: iter(one["forecast"]) for one in predictions}
    rows = pd.read_csv(M4.file(data, "test"), usecols=["unique_id", "ds"])
    points = [next(forecasts[series]) for series in rows["unique_id"]]
    return scores(M4, data, rows.assign(yhat=points, **{f"q{level}": points for level in LEVELS}))[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", metavar="PYTHON", help="without it, only our forecasts are printed")
    arguments = parser.parse_args()
    train = M4.file(arguments.data, "train")
    if not arguments.peer:
        return forecast(train)
    peer = timed(arguments.peer, Path(__file__).with_name("lstm_peer.py"), train, str(M4.horizon))
    ours = timed(sys.executable, __file__, arguments.data)
    print_header("Tool", "MASE", "Seconds of training", "Seconds in all")
    for name, (result, seconds) in [("NeuralForecast", peer), ("`seqarena.fit`", ours)]:
        score = mase(result["predictions"], arguments.data)
        print_row(name, f"{score:.3f}", f"{result['fit_seconds']:.1f}", round(seconds))
    return None


if __name__ == "__main__":
    main()
