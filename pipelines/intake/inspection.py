"""How an experiment's data is read, checked and split, with nothing trained and nothing stored."""

import tempfile
from pathlib import Path
from typing import Any

from seqarena.components.data.tables.dataset import Dataset
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.intake.datasets import outline, read_files, split
from seqarena.runtime.environment import apply_defaults


def inspect_experiment(experiment: Experiment) -> dict[str, Any]:
    datasets, checks = checked_datasets(experiment)
    return {**outline(datasets, split(experiment, datasets)), "checks": checks}


def checked_datasets(experiment: Experiment) -> tuple[dict[str, Dataset], list[dict[str, Any]]]:
    """Each file of the experiment as it is read, and the checks that they passed."""
    apply_defaults()
    with tempfile.TemporaryDirectory() as scratch:
        files = experiment.data.fetch(Path(scratch))
        datasets = read_files(experiment, files)
        from seqarena.pipelines.intake.checks import check_files  # Great Expectations takes seconds to import

        return datasets, check_files(experiment.data, datasets, files)
