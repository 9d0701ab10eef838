"""Finds now what would otherwise fail the first firing, in the night."""

import tempfile
from pathlib import Path

from seqarena.components.data.sources.locations import check_source, fetch
from seqarena.components.data.tables.limits import any_size
from seqarena.pipelines.experiment.config import Experiment


def rehearse(experiment: Experiment) -> None:
    """Read and split the data, and check the metric, the families and their settings against its task.

    Streamed data and data at an address are left alone: it may be large, or open only to the cluster.
    """
    data = experiment.data
    for location in data.locations.values():
        with any_size(bool(data.stream)):
            check_source(location)
    if data.stream or data.addresses:
        return
    from seqarena.pipelines.intake.datasets import read_files, split
    from seqarena.pipelines.search.entrants import enter, metric_of

    with tempfile.TemporaryDirectory() as scratch:
        files = {
            part: fetch(location, Path(scratch) / part, data.sha256 if part == "path" else None)
            for part, location in data.locations.items()
        }
        task = split(experiment, read_files(experiment, files)).task
    metric_of(task, experiment)
    for name, wishes in (experiment.families or {}).items():
        enter(task, name, wishes)
