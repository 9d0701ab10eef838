"""Peak memory with 2,000 labels: `python benchmarks/many_labels.py [FAMILY ...]`.

Each family is fitted on made-up texts, and then scores and predicts 100,000 others. Each step is a process of its own.
"""

import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from command import SEQARENA, print_header, print_row

LABELS, TRAINING_ROWS, ROWS = 2000, 12_000, 100_000
SETTINGS = {"tfidf": {}, "cnn": {"epochs": 2, "vectors": None}}
METRIC = """
import math

def log_loss(targets, predictions):
    cases = zip(targets, predictions)
    return -sum(math.log(one["scores"].get(true, 1e-9)) for true, one in cases) / len(targets)
"""


def write_texts(path: Path, rows: int) -> None:
    """Texts of twelve words, of which two belong to the label."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(3 * LABELS)]
    rng.seed(rows)
    with path.open("w") as file:
        file.write("text,label\n")
        for label in (row % LABELS for row in range(rows)):
            text = [*words[2 * label : 2 * label + 2], *rng.choices(words[2 * LABELS :], k=10)]
            file.write(f"{' '.join(rng.sample(text, len(text)))},topic{label}\n")


def peak_megabytes(folder: Path, *command: str) -> str:
    """The most resident memory that the command's process had."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return f"{usage.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e6:,.0f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_texts(folder / "train.csv", TRAINING_ROWS)
        write_texts(folder / "new.csv", ROWS)
        (folder / "costs.py").write_text(METRIC)
        print_header("Family", "`fit`, MB", "`evaluate`", "`evaluate --metric`", "`predict`")
        for family in sys.argv[1:] or SETTINGS:
            options = {"family": family, "settings": SETTINGS.get(family, {}), "output": family, "device": "cpu"}
            commands = [
                (sys.executable, "-P", "-c", f"import seqarena; seqarena.fit('train.csv', **{options})"),
                (*SEQARENA, "evaluate", f"./{family}", "new.csv"),
                (*SEQARENA, "evaluate", f"./{family}", "new.csv", "--metric", "costs:log_loss"),
                (*SEQARENA, "predict", f"./{family}", "new.csv", "--output", "labels.txt"),
            ]
            print_row(f"`{family}`", *(peak_megabytes(folder, *command) for command in commands))


if __name__ == "__main__":
    main()
