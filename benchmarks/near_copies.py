"""What the rule for near copies groups in public data sets, and how many planted copies it finds.

python -m benchmarks.near_copies DATA_FOLDER
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np

from benchmarks.command import print_header, print_row
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_dataset
from seqarena.components.splitting.near_copies import near_copy_groups
from seqarena.components.splitting.overlap import column_texts

DATA_SETS = {
    "SNIPS": ("tag/snips_{}.conll", "tag", "tokens"),
    "Banking77": ("intent/banking77_{}.csv", "classify", "text"),
    "TREC": ("classify/trec_{}.csv", "classify", "text"),
    "SST-2": ("classify/sst2_{}.csv", "classify", "text"),
}
PLANTED = 1000
FEWEST_WORDS = 7  # two of them can go, and leave the five that the rule asks for


def edited(text: str, edits: int, vocabulary: list[str], rng: random.Random) -> str:
    """The text with `edits` words changed, added or removed."""
    words = text.split()
    for _ in range(edits):
        at = rng.randrange(len(words))
        words[at : at + 1] = rng.choice([[rng.choice(vocabulary)], [rng.choice(vocabulary), words[at]], []])
    return " ".join(words)


def share_found(texts: list[str], edits: int) -> float:
    """The share of planted copies that land in their original's group."""
    rng, vocabulary = random.Random(0), " ".join(texts).split()
    originals = rng.sample([row for row, text in enumerate(texts) if len(text.split()) >= FEWEST_WORDS], PLANTED)
    copies = [edited(texts[row], edits, vocabulary, rng) for row in originals]
    groups = near_copy_groups([text] for text in texts + copies)
    return float(np.mean(groups[originals] == groups[len(texts) :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print_header("Data", "Largest group", "Training rows dropped", "CPU seconds", "Found, one edit", "Found, two")
    for name, (pattern, task, column) in DATA_SETS.items():
        train, test = (
            column_texts(read_dataset(data / pattern.format(part), ReadOptions(), task).frame, column)
            for part in ("train", "test")
        )
        began = time.process_time()
        groups = near_copy_groups([text] for text in train + test)
        seconds = time.process_time() - began
        dropped = np.isin(groups[: len(train)], groups[len(train) :]).sum()
        sizes = [f"{np.bincount(groups).max()} of {len(groups):,}", f"{dropped:,} of {len(train):,}"]
        print_row(name, *sizes, f"{seconds:.1f}", *(f"{share_found(train, edits):.1%}" for edits in (1, 2)))


if __name__ == "__main__":
    main()
