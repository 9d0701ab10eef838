"""Whole `seqarena run` commands on public data sets, one at a time, as rows of the table in docs/benchmarks.md.

python benchmarks/races.py DATA_FOLDER [RACE ...]
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.command import seqarena
from seqarena import load

Race = Callable[[Path, Path], list[str | Path]]
"""From the data folder and a scratch folder to the arguments of `seqarena run`."""


def flags(file: str, *more: str) -> Race:
    return lambda data, _: [data / file, *more]


def official(pattern: str, budget: str, parts: str = "validation test", train: str | None = None) -> Race:
    """A data set with its own test file, and maybe its own validation file. `train` names an odd training file."""
    files = {part: pattern.format({"validation": "dev"}.get(part, part)) for part in parts.split()}
    return lambda data, _: [
        data / (train or pattern.format("train")),
        *(f"--{part}={data / file}" for part, file in files.items()),
        f"--budget={budget}",
    ]


def held_out(file: str, budget: str, is_test: Callable[[pd.DataFrame], Any]) -> Race:
    """A data set whose test rows are chosen by a rule."""

    def arguments(data: Path, scratch: Path) -> list[str | Path]:
        frame = pd.read_csv(data / file, keep_default_na=False)
        for part, rows in [("train", ~is_test(frame)), ("test", is_test(frame))]:
            frame.loc[rows, ["text", "label"]].to_csv(scratch / f"{part}.csv", index=False)
        return [scratch / "train.csv", f"--test={scratch / 'test.csv'}", f"--budget={budget}"]

    return arguments


def wikigold(data: Path, scratch: Path) -> list[str | Path]:
    """The file is in the order of its articles, so its last fifth is about other subjects."""
    sentences = (data / "tag/wikigold.conll").read_text(encoding="utf-8").strip().split("\n\n")
    cut = len(sentences) * 4 // 5
    for part, chosen in [("train", sentences[:cut]), ("test", sentences[cut:])]:
        (scratch / f"{part}.conll").write_text("\n\n".join(chosen) + "\n", encoding="utf-8")
    return [scratch / "train.conll", f"--test={scratch / 'test.conll'}", "--budget=10m"]


RACES: dict[str, Race] = {
    "airline": flags("forecast/airline.csv", "--horizon=1", "--test-size=48", "--budget=3m"),
    "stocks": flags("forecast/stocks.csv", "--horizon=5", "--budget=2m"),
    "trec-5m": official("classify/trec_{}.csv", "5m", parts="test"),
    "trec": official("classify/trec_{}.csv", "8m", parts="test"),
    "sst2": official("classify/sst2_{}.csv", "12m"),
    "waimai": held_out("classify/waimai_10k.csv", "8m", lambda frame: frame.index % 5 == 4),
    "polarity": held_out("classify/polarity_v2.csv.gz", "10m", lambda frame: frame["fold"] == 10),
    "snips": official("tag/snips_{}.conll", "10m"),
    "resumes": official("tag/resume_zh_{}.conll", "10m"),
    "wikigold": wikigold,
    "wnut17": official("tag/wnut17_{}.conll", "25m"),
    "banking77-10": official("intent/banking77_{}.csv", "4m", "test", train="intent/banking77_train_10shot.csv"),
    "banking77-5": official("intent/banking77_{}.csv", "4m", "test", train="intent/banking77_train_5shot.csv"),
    "banking77-10-whole": flags("intent/banking77_train_10shot.csv", "--test-size=0", "--budget=4m"),
    "banking77-5-whole": flags("intent/banking77_train_5shot.csv", "--test-size=0", "--budget=4m"),
    "goemotions": official("multilabel/goemotions_{}.csv", "20m", train="multilabel/goemotions_train.csv.gz"),
    "stsb": official("regress/stsb_{}.csv", "10m"),
    "osuleaf": official("sequences/osuleaf_{}.csv.gz", "5m", parts="test"),
    "italy": official("sequences/italypowerdemand_{}.csv", "2m", parts="test"),
}
PUBLISHED_METRICS = {"airline": "rmse", "goemotions": "macro_f1", "stsb": "spearman"}
"""What the literature reports, where that is not the metric by which the race picks its winner."""


SCORED_AFTER = dict.fromkeys(["banking77-10-whole", "banking77-5-whole"], "intent/banking77_test.csv")
"""The test files that a race is not given, so that it keeps every training row, as published work does."""


def accuracy_row(name: str, result: dict[str, Any], seconds: float, test: Path) -> str:
    rows, winner = pd.read_csv(test, keep_default_na=False), result["winner"]
    accuracy = (load(winner["bundle"]).predict_frame(list(rows["text"]))["label"] == rows["label"]).mean()
    cells = [
        name,
        "accuracy",
        f"**{accuracy:.3f}** `{winner['family'].rsplit('/', 1)[-1]}`",
        *"-----",
        f"{seconds:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def table_row(name: str, result: dict[str, Any], seconds: float) -> str:
    metric = PUBLISHED_METRICS.get(name, result["metric"])

    def cell(*kinds: str) -> str:
        """The family of these kinds that did best on validation, and its test score."""
        row = next((row for row in result["leaderboard"] if row["kind"] in kinds), None)
        return f"{row['test'][metric]:.3f} `{row['family'].rsplit('/', 1)[-1]}`" if row else "-"

    winner = f"**{result['winner']['test'][metric]:.3f}** `{result['winner']['family'].rsplit('/', 1)[-1]}`"
    kinds = [cell("naive"), cell("baseline"), cell("neural"), cell("pretrained")]
    return f"| {' | '.join([name, metric, winner, *kinds, result['verdict'], f'{seconds:.0f}'])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"all by default: {', '.join(RACES)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each race's workspace in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - RACES.keys():
        parser.error(f"unknown races: {', '.join(sorted(unknown))}")
    for name in arguments.races or RACES:
        with tempfile.TemporaryDirectory() as scratch:
            place = ["--name", name, "--workspace", (arguments.keep or Path(scratch)) / name]
            result, seconds = seqarena("run", *RACES[name](arguments.data, Path(scratch)), *place)
            if name in SCORED_AFTER:
                print(accuracy_row(name, result, seconds, arguments.data / SCORED_AFTER[name]), flush=True)
            else:
                print(table_row(name, result, seconds), flush=True)


if __name__ == "__main__":
    main()
