"""Whole commands for the tasks that write, answer and pretrain, one at a time, as rows for docs/benchmarks.md.

python benchmarks/text_tasks.py DATA_FOLDER [RUN ...]
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.command import print_row, seqarena

Command = Callable[..., dict[str, Any]]
"""Runs `seqarena` in the data folder with these arguments, prints the result's row, and returns its document."""

MULTI30K = [
    f"{flag}translate/multi30k_{part}.de,translate/multi30k_{part}.en"
    for flag, part in [("", "train"), ("--validation=", "val"), ("--test=", "test2016")]
]
XQUAD = "qa/xquad_en.json"


def train(*arguments: str) -> Callable[[Command], object]:
    return lambda command: command("train", *arguments)


def tatoeba(command: Command) -> None:
    name = command("train", "translate/tatoeba_en_zh.tsv.gz", "--test-size=500", "--family=gru", "--budget=5m")
    texts = ["I like cats.", "Where is the station?", "He doesn't want to go to school today."]
    command("predict", name["name"], *(f"--text={text}" for text in texts))


def imported_answerer(command: Command) -> None:
    command("import", "distilbert/distilbert-base-cased-distilled-squad", "--task=answer", "--name=squad")
    command("evaluate", "squad", XQUAD)


def pretraining(command: Command) -> None:
    backbone = command("pretrain", "lm/wikitext2_valid.txt", "--budget=4m")["backbone"]
    command("train", "classify/trec_train.csv", "--test=classify/trec_test.csv", f"--family={backbone}", "--budget=2m")


RUNS: dict[str, Callable[[Command], object]] = {
    "multi30k": train(*MULTI30K, "--family=transformer", "--budget=30m"),
    "gru-attention": train(*MULTI30K, "--family=gru", "--set=families.gru.attention=luong", "--budget=5m"),
    "gru-plain": train(*MULTI30K, "--family=gru", "--set=families.gru.attention=none", "--budget=5m"),
    "tatoeba": tatoeba,
    "shakespeare": train(
        "lm/tiny_shakespeare.txt", "--task=generate", "--test-size=0.1", "--family=lstm", "--budget=10m"
    ),
    "xquad-imported": imported_answerer,
    "pretrain": pretraining,
}


def reported(label: str, data: Path, workspace: Path, *arguments: str) -> dict[str, Any]:
    result, seconds = seqarena(*arguments, f"--workspace={workspace}", cwd=data)
    if comparison := result.get("comparison"):
        scores = [f"{comparison['score']:.3f}", f"{comparison['baseline_score']:.3f} `{comparison['baseline']}`"]
        cells = [result["metric"], *scores, result["verdict"]]
    else:
        cells = [json.dumps(result.get("metrics") or result.get("predictions") or arguments[0], ensure_ascii=False)]
    print_row(label, *cells, round(seconds))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"all by default: {', '.join(RUNS)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each run's workspace in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - RUNS.keys():
        parser.error(f"unknown runs: {', '.join(sorted(unknown))}")
    for name in arguments.runs or RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            workspace = (arguments.keep or Path(scratch)).resolve() / name
            RUNS[name](partial(reported, name, arguments.data, workspace))


if __name__ == "__main__":
    main()
