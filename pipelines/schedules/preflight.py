"""Check an experiment when it is scheduled, so that a mistake does not wait for the first firing."""

import tempfile
from pathlib import Path

from seqarena.pipelines.experiment.config import Experiment


def check_experiment(experiment: Experiment) -> None:
    """Read and split the data, and check the metric, the families and their settings against its task.

    Streamed data and data at an address are left alone: it may be large, or open only to the cluster.
    """
    data = experiment.data
    data.check()
    if data.stream or data.addresses:
        return
    from seqarena.pipelines.intake.datasets import read_files, split
    from seqarena.pipelines.search.candidates import candidate_family, metric_of

    with tempfile.TemporaryDirectory() as scratch:
        task = split(experiment, read_files(experiment, data.fetch(Path(scratch)))).task
    metric_of(task, experiment)
    for name, overrides in (experiment.families or {}).items():
        candidate_family(task, name, overrides)
