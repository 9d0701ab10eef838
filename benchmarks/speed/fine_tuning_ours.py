"""Our checks, split and default fit, stopped as a scheduler would: `fine_tuning_ours.py MODEL TRAIN DEV TARGET`."""

import json
import sys
from contextlib import suppress

from seqarena.components.fitting import fit
from seqarena.components.training.context import FitContext, Point
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.intake.datasets import checked_datasets, split


class TargetReachedError(Exception):
    """Ends the fit."""


def main(model: str, train_file: str, dev_file: str, target: str) -> list[float]:
    experiment = Experiment.parse(
        {"name": "sst2", "data": {"path": train_file, "validation": dev_file, "test_size": 0}}
    )
    parts = split(experiment, checked_datasets(experiment)[0])
    task, curve = parts.task, list[float]()

    def on_point(point: Point) -> None:
        curve.append(task.metrics["accuracy"].error(point.error))
        if curve[-1] >= float(target):
            raise TargetReachedError

    cases = task.cases(parts.validation, parts.train)
    with suppress(TargetReachedError):
        fit(task, f"hf:{model}", {"frozen": False}, parts.train, cases, FitContext("accuracy", on_point=on_point))
    return curve


if __name__ == "__main__":
    print(json.dumps({"validation": main(*sys.argv[1:])}))
