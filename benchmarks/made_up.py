"""Whole forecasting runs on data whose truth was planted, one at a time, for docs/benchmarks.md.

python benchmarks/made_up.py walks             # is the verdict right?
python benchmarks/made_up.py covariates ETTH1  # does a known covariate help?
python benchmarks/made_up.py scale             # 10,000 series of 1,000 points
python benchmarks/made_up.py hierarchy         # 30,000 of them, in regions and stores
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

LOADS = "HUFL,HULL,MUFL,MULL,LUFL,LULL"


def run(label: str, frame: pd.DataFrame, *flags: str) -> None:
    """Print the outcome of one run, its seconds, and the most memory that its processes held together."""
    with tempfile.TemporaryDirectory() as scratch:
        data, printed = Path(scratch) / "data.csv", Path(scratch) / "result.json"
        frame.to_csv(data, index=False)
        del frame
        command = [sys.executable, "-P", "-m", "seqarena", "run", data, *flags, f"--workspace={scratch}/w", "--json"]
        began, peak = time.time(), 0
        with printed.open("w") as out, subprocess.Popen(command, stdout=out) as process:
            while process.poll() is None:
                peak = max(peak, memory(psutil.Process(process.pid)))
                time.sleep(2)
        result: dict[str, Any] = json.loads(printed.read_text())
    winner, seconds = result["winner"], time.time() - began
    cells = [label, f"`{winner['family']}`", *(f"{winner['test'][metric]:.3f}" for metric in ("mase", "mae"))]
    cells += [f"{winner['test']['coverage']:.0%}", result["verdict"], f"{seconds:.0f}", f"{peak / 1e9:.1f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def memory(root: psutil.Process) -> int:
    """Proportional set size, which counts a page that processes share once."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        try:
            total += process.memory_full_info().pss
        except psutil.Error:
            continue
    return total


def long_table(values: np.ndarray, frequency: str) -> pd.DataFrame:
    series, length = values.shape
    times = pd.date_range("2015-01-01", periods=length, freq=frequency).astype(str)
    ids = pd.Categorical.from_codes(np.repeat(np.arange(series), length), [f"s{n}" for n in range(series)])
    return pd.DataFrame({"id": ids, "time": np.tile(times, series), "value": values.ravel().round(3)})


def walks() -> None:
    """One series, and eight with a correlation of 0.6. A predictable step is 0.6 of the last, plus noise."""
    for seed, (persistence, series) in enumerate([(0.0, 1), (0.6, 1), (0.0, 8), (0.6, 8)]):
        rng = np.random.default_rng(seed)
        shocks = np.sqrt(0.4) * rng.normal(size=(series, 1500)) + np.sqrt(0.6) * rng.normal(size=1500)
        values = 500 + lfilter([1], [1, -persistence], shocks).cumsum(axis=1)
        label = f"{series} {'predictable' if persistence else 'random'}"
        run(label, long_table(values, "D"), "--horizon=1", "--budget=2m")


def covariates(etth1: Path) -> None:
    """A heater, switched on for whole shifts of 8 hours by a plan that is known in advance, adds 5 degrees."""
    frame = pd.read_csv(etth1)
    flags = ["--target=OT", "--horizon=24", "--budget=2m", f"--past-covariates={LOADS}"]
    run("as published", frame, *flags)
    frame["heater"] = np.repeat(np.random.default_rng(0).random(len(frame)) < 0.3, 8)[: len(frame)].astype(int)
    frame["OT"] += 5 * frame["heater"]
    run("heater, not told", frame, *flags)
    run("heater, known", frame, *flags, "--known-covariates=heater")


def daily_values(series: int) -> np.ndarray:
    """1,000 days of each series, with its own level, weekly pattern and wandering trend."""
    rng, shape = np.random.default_rng(0), (series, 1000)
    week = np.tile(0.2 * rng.normal(size=(shape[0], 7)), 143)[:, : shape[1]]
    logs = rng.normal(4, 1, (shape[0], 1)) + week + 0.01 * rng.normal(size=shape).cumsum(axis=1)
    return np.asarray(np.exp(logs + 0.05 * rng.normal(size=shape)))


def scale() -> None:
    run("10,000 x 1,000", long_table(daily_values(10_000), "D"), "--budget=15m")


def shops() -> pd.DataFrame:
    """100 items in each of 300 stores, in 10 regions. A store's items share its good and bad days."""
    values = daily_values(30_000)
    values *= np.repeat(np.exp(0.03 * np.random.default_rng(1).normal(size=(300, 1000))), 100, axis=0)
    frame = long_table(values, "D")
    series = frame.pop("id").cat.codes.to_numpy()
    for name, codes in (("item", series % 100), ("store", series // 100), ("region", series // 3000)):
        frame.insert(0, name, pd.Categorical.from_codes(codes, [f"{name[0]}{n}" for n in range(codes.max() + 1)]))
    return frame


def hierarchy() -> None:
    flags = ["--id=store,item", "--target=value", "--hierarchy=region/store/item", "--horizon=28", "--budget=20m"]
    run("30,000 x 1,000, region/store/item", shops(), *flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["walks", "covariates", "scale", "hierarchy"])
    parser.add_argument("etth1", nargs="?", type=Path)
    arguments = parser.parse_args()
    print("| Data | Winner | MASE | MAE | Inside the 80% interval | Verdict | Seconds | Peak GB |")
    if arguments.what == "covariates":
        covariates(arguments.etth1 or parser.error("give the path of ETTh1"))
    else:
        {"walks": walks, "scale": scale, "hierarchy": hierarchy}[arguments.what]()


if __name__ == "__main__":
    main()
