"""Train each from-scratch family's default configuration on TREC, and score it once on the test file.

    python benchmarks/families.py DATA_FOLDER [--families cnn,lstm] [--seed 0]

DATA_FOLDER holds `classify/trec_train.csv` and `classify/trec_test.csv`. Runs on one thread, without Ray.
"""

import argparse
import time
from pathlib import Path

import torch

from seqarena.components import fitting
from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.reading.reader import read_dataset
from seqarena.components.training.context import FitContext


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--families", default=",".join(catalog.FAMILIES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)

    options = ReadOptions(text_column="text", target="label")
    train, test = (
        read_dataset(arguments.data / "classify" / f"trec_{part}.csv", options, "classify")
        for part in ("train", "test")
    )
    prepared = catalog.task_class("classify").prepare(train, SplitOptions(), test=test)
    task = prepared.task
    validation, held_out = task.cases(prepared.validation, None), task.cases(prepared.test, None)
    print(f"{len(prepared.train)} training, {len(prepared.validation)} validation and {len(prepared.test)} test rows\n")

    print("| Family | Validation | Test | Parameters | CPU seconds |\n|---|---|---|---|---|")
    for family in arguments.families.split(","):
        began = time.process_time()
        fit = fitting.fit(task, family, {}, prepared.train, validation, FitContext("accuracy", seed=arguments.seed))
        seconds = time.process_time() - began
        assert fit.scorecard is not None
        tested = task.score(fit.bundle.predict(held_out.instances), held_out)
        print(
            f"| `{family}` | {fit.scorecard.metrics['accuracy']:.3f} | {tested.metrics['accuracy']:.3f} "
            f"| {fit.bundle.model.parameters:,} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
