"""The default races of the tasks that write or answer, each beside single families that get the same time.

    python -m benchmarks.writers DATA_FOLDER [RACE ...] [--no-singles] [--budget TIME]

E2E's rows end with the figure that its papers give: BLEU in lower case, against all the references of its test file.
The Flan collection holds E2E's training pairs, so Flan-T5's score there must be read beside that of `untuned`.
"""

import argparse
import gzip
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sacrebleu.metrics.bleu import BLEU

from benchmarks.command import print_header, print_row, seqarena
from benchmarks.text_tasks import MULTI30K, XQUAD
from seqarena import load

E2E_TRAIN, E2E_TEST = "prompts/e2e_train.jsonl.gz", "prompts/e2e_test.jsonl"
E2E = [E2E_TRAIN, "--validation=prompts/e2e_dev.jsonl", f"--test={E2E_TEST}"]
SCITLDR = ["summarize/scitldr_train.jsonl.gz", "--test-size=150"]  # the official 618 take T5 minutes to summarise
SHAKESPEARE = ["lm/tiny_shakespeare.txt", "--task=generate", "--test-size=0.1"]


class Race(NamedTuple):
    arguments: list[str]
    """The training file first. Paths are within the data folder."""
    singles: tuple[str, ...] = ()
    """The families that are likeliest to do best alone."""
    budget: str = "10m"
    pairs: int | None = None
    """Train on a sample of this many lines."""


RACES = {
    "e2e": Race(E2E, budget="30m"),
    "e2e-500": Race(E2E, pairs=500),
    "translate": Race(MULTI30K, ("transformer",)),  # the race is one fit of `lstm`, with all the time
    "summarize": Race(SCITLDR, ("hf:google-t5/t5-small",)),
    "generate": Race(SHAKESPEARE, ("hf:distilbert/distilgpt2",)),
    "answer": Race([XQUAD], ("hf:FacebookAI/roberta-base",)),
}


def lower_cased_bleu(bundle: str, test: Path) -> float:
    rows = [json.loads(line) for line in test.read_text(encoding="utf-8").splitlines()]
    outputs = [prediction["text"] for prediction in load(bundle).predict([row["prompt"] for row in rows])]
    most = max(len(row["references"]) for row in rows)
    streams = [[row["references"][i] if i < len(row["references"]) else None for row in rows] for i in range(most)]
    return BLEU(lowercase=True).corpus_score(outputs, streams).score


def commands(race: Race, data: Path, scratch: Path, *, singles: bool) -> Iterator[tuple[str, list[str]]]:
    train, *flags = race.arguments
    if race.pairs:
        lines = gzip.decompress((data / train).read_bytes()).splitlines(keepends=True)
        Path(train := str(scratch / "sample.jsonl")).write_bytes(b"".join(random.Random(0).sample(lines, race.pairs)))
    yield "default race", ["run", train, *flags]
    for family in race.singles if singles else ():
        yield "alone", ["train", train, *flags, f"--family={family}"]


def scores(result: dict[str, Any]) -> list[str]:
    metric, winner = result["metric"], result["winner"]
    others = [row for row in result["leaderboard"] if row["family"] != winner["family"]]
    first, *rest = (f"{row['test'][metric]:.3f} `{row['family'].rsplit('/', 1)[-1]}`" for row in (winner, *others))
    return [metric, first, ", ".join(rest), result["verdict"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"all by default: {', '.join(RACES)}")
    parser.add_argument("--no-singles", action="store_true", help="run only the default races")
    parser.add_argument("--budget", metavar="TIME", help="in place of each race's own")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each command's workspace in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - RACES.keys():
        parser.error(f"unknown races: {', '.join(sorted(unknown))}")
    print_header("Race", "Command", "Metric", "Winner", "Others", "Verdict", "Seconds", "BLEU, lower case")
    for name in arguments.races or RACES:
        race, data = RACES[name], arguments.data.resolve()
        with tempfile.TemporaryDirectory() as scratch:
            runs = commands(race, data, Path(scratch), singles=not arguments.no_singles)
            for number, (label, command) in enumerate(runs):
                workspace = (arguments.keep or Path(scratch)).resolve() / f"{name}-{number}"
                flags = [f"--budget={arguments.budget or race.budget}", f"--name={name}", f"--workspace={workspace}"]
                result, seconds = seqarena(*command, *flags, cwd=data)
                is_e2e = race.arguments is E2E
                bleu = f"{lower_cased_bleu(result['winner']['bundle'], data / E2E_TEST):.1f}" if is_e2e else ""
                print_row(name, label, *scores(result), round(seconds), bleu)


if __name__ == "__main__":
    main()
