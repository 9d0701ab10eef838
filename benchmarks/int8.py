"""The speed of a classifier's int8 export, and what it loses on a CSV file with the columns `text` and `label`.

python benchmarks/int8.py BUNDLE TEST_FILE
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
import torch

from seqarena.components.core.bundle import Bundle
from seqarena.components.export import attach
from seqarena.components.export.__main__ import export
from seqarena.components.export.comparison import prediction_diff


def measure(folder: Path, file: Path) -> dict[str, object]:
    bundle, rows = Bundle.load(folder), pd.read_csv(file, dtype=str, keep_default_na=False)
    texts = list(rows["text"])
    with tempfile.TemporaryDirectory() as scratch:
        report = export(bundle, Path(scratch, "export"), int8=True)
        exported = attach(bundle, Path(scratch, "export"), threads=1)
        accuracy = [(rows["label"] == [p["label"] for p in one.predict(texts)]).mean() for one in (bundle, exported)]
        diff = prediction_diff(bundle, exported, texts, f"rows of {file.name}")
    return {"runtime": report.runtime, "speedup": report.speedup, "accuracy": list(map(float, accuracy)), "diff": diff}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("test_file", type=Path)
    given = parser.parse_args()
    torch.set_num_threads(1)
    for name, value in measure(given.bundle, given.test_file).items():
        print(f"{name}: {value}")
