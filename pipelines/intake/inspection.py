"""How an experiment's data is read, checked and split, with nothing trained and nothing stored."""

import tempfile
from pathlib import Path
from typing import Any

from seqarena.components.data.sources.locations import fetch
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.limits import no_size_limit
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.intake.datasets import check_files, outline, read_files, split
from seqarena.runtime.environment import apply_defaults


def inspect_experiment(experiment: Experiment) -> dict[str, Any]:
    datasets, checks = checked_datasets(experiment)
    return {**outline(datasets, split(experiment, datasets)), "checks": checks}


def checked_datasets(experiment: Experiment) -> tuple[dict[str, Dataset], list[dict[str, Any]]]:
    """Each file of the experiment as it is read, and the checks that they passed."""
    apply_defaults()
    data = experiment.data
    with tempfile.TemporaryDirectory() as scratch:
        with no_size_limit(bool(data.stream)):
            files = {
                part: fetch(location, Path(scratch) / part, data.sha256 if part == "path" else None)
                for part, location in data.locations.items()
            }
        datasets = read_files(experiment, files)
    return datasets, check_files(datasets, files)
