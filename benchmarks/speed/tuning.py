"""What a scheduler saves, and how a search scales with its trials and its slots.

    python benchmarks/speed/tuning.py asha DATA_FOLDER [--trials 20] [--rows 2000]
    python benchmarks/speed/tuning.py pace [--trials 2000]
    python benchmarks/speed/tuning.py slots [--slots 64] [--trials 1000] [--sleep 12]
    python benchmarks/speed/tuning.py first

Each is measured on real `seqarena run` commands, with MLflow and Tune's loggers on.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.command import SEQARENA, print_header, print_row, seqarena

AIRLINE = ["run", "sample:airline", "--horizon=3"]
TINY = "--set=families={dense: {width: 16, layers: 1, epochs: 1}}"
SLEEPER = """
import os, random, time
from seqarena.extending import Forecaster, Range, Settings

class Sleeper(Forecaster):
    class Config(Settings):
        draw: float = 0.5

    space = {"draw": Range(low=0.0, high=1.0)}

    def fit(self, series):
        began = time.time()
        time.sleep(float(os.environ["SLEEP"]) * random.Random(self.config.draw).triangular(0.1, 2.8, 0.1))
        with open(os.environ["SLEEP_LOG"], "a") as log:
            print(os.getpid(), began, time.time(), file=log)

    def forecast(self, series, spec):
        return [self.config.draw] * spec.horizon
"""


def asha(arguments: argparse.Namespace, scratch: Path) -> None:
    """The same random `cnn` trials on TREC, with and without the scheduler, as `ExperimentAnalysis` shows them."""
    from ray.tune import ExperimentAnalysis

    rows = pd.read_csv(arguments.data / "classify" / "trec_train.csv").head(arguments.rows)
    rows.to_csv(scratch / "trec.csv", index=False)
    print_header("Scheduler", "Trials", "Epochs", "Best validation accuracy", "Seconds")
    for scheduler in ("fifo", "asha"):
        flags = [
            "--families=cnn",
            "--searcher=random",
            f"--scheduler={scheduler}",
            f"--trials={arguments.trials or 20}",
        ]
        result, taken = seqarena("run", "trec.csv", "--metric=accuracy", *flags, cwd=scratch)
        analysis = ExperimentAnalysis(result["tune"]["path"])
        curves = [analysis.trial_dataframes[t.trial_id] for t in analysis.trials if t.config["family"] == "cnn"]
        (best,) = (row["validation"]["accuracy"] for row in result["leaderboard"] if row["family"] == "cnn")
        print_row(scheduler, len(curves), f"{sum(c['epoch'].max() for c in curves):g}", f"{best:.3f}", round(taken))


def pace(arguments: argparse.Namespace, scratch: Path) -> None:
    """The seconds and the driver's memory for each tenth of many tiny trials."""
    trials, marks = arguments.trials or 2000, []
    lines = progress([*AIRLINE, TINY, f"--trials={trials}"], scratch)
    ended = (run for run, line in lines if line.startswith("  dense #") and "% done" not in line)
    for count, run in enumerate(ended):
        if count == 0 or (count + 1) % (trials // 10) == 0:
            stages = [
                child for child in run.children(recursive=True) if "pipelines.stages" in " ".join(child.cmdline())
            ]
            marks.append((time.time(), max(child.memory_info().rss for child in stages) / 2**20))
    print_header("Tenth", "Seconds", "Times the second tenth", "Driver's MiB")
    for tenth in range(1, 11):
        taken, second = marks[tenth][0] - marks[tenth - 1][0], marks[2][0] - marks[1][0]
        print_row(tenth, f"{taken:.1f}", f"{taken / second:.2f}", round(marks[tenth][1]))
    print(f"The command ended {time.time() - marks[-1][0]:.0f} s after its last trial.")


def slots(arguments: argparse.Namespace, scratch: Path) -> None:
    """The share of slot time spent in trials that only sleep, from when every slot has a worker to the last start."""
    (scratch / "sleeper.py").write_text(SLEEPER)
    (info := scratch / "sleeper-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sleeper\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[seqarena.families]\nsleeper = sleeper:Sleeper\n")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))
    os.environ.update(SLEEP=str(arguments.sleep), SLEEP_LOG=str(scratch / "log"))
    os.environ["RAY_OVERRIDE_RESOURCES"] = f'{{"CPU": {arguments.slots}}}'
    seqarena(*AIRLINE, "--families=sleeper", f"--trials={arguments.trials or 1000}", cwd=scratch)
    log = pd.read_csv(scratch / "log", sep=" ", names=["worker", "began", "ended"]).sort_values("began")
    log = log.head(arguments.trials or 1000)  # what follows is the finalist's refit
    firsts = log.groupby("worker")["began"].min().sort_values()
    assert len(firsts) >= arguments.slots, f"only {len(firsts)} workers started before the trials ran out"
    start, end = firsts.iloc[arguments.slots - 1], log["began"].max()
    busy = (log["ended"].clip(start, end) - log["began"].clip(start, end)).sum() / (end - start) / arguments.slots
    print_header("Slots", "Trials", "Workers started", "Seconds to fill the slots", "Seconds measured", "Busy")
    print_row(arguments.slots, len(log), len(firsts), round(start - firsts.iloc[0]), round(end - start), f"{busy:.0%}")


def first(arguments: argparse.Namespace, scratch: Path) -> None:
    """From the command's start in a new workspace until its first trial, a naive forecast, has ended."""
    imports, firsts = [], []
    for repeat in range(arguments.repeats):
        began = time.time()
        subprocess.run([sys.executable, "-c", "import torch, ray.tune, mlflow"], check=True, capture_output=True)
        imports.append(time.time() - began)
        began, command = time.time(), [*AIRLINE, TINY, "--trials=1", f"--workspace=arena-{repeat}"]
        firsts.append(min(time.time() - began for _, line in progress(command, scratch) if "naive #1" in line))
    importing, waiting = statistics.median(imports), statistics.median(firsts)
    print_header("Seconds to the first trial", "Seconds to import", "Times the import")
    print_row(f"{waiting:.1f}", f"{importing:.1f}", f"{waiting / importing:.2f}")


def progress(command: list[str], folder: Path) -> Iterator[tuple[psutil.Process, str]]:
    """Each line of progress as it is printed, with the command's process."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*SEQARENA, *command], cwd=folder, text=True, **pipes) as run:
        process, line = psutil.Process(run.pid), ""
        for line in run.stderr or ():
            yield process, line
    assert run.returncode == 0, line


def main() -> None:
    measures = {measure.__name__: measure for measure in (asha, pace, slots, first)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path, nargs="?", help="for asha")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--rows", type=int, default=2000, help="for asha")
    parser.add_argument("--slots", type=int, default=64)
    parser.add_argument("--sleep", type=float, default=12, help="the mean seconds of a trial, for slots")
    parser.add_argument("--repeats", type=int, default=3, help="for first")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures[arguments.measure](arguments, Path(scratch))


if __name__ == "__main__":
    main()
