"""Split the data, and fit what the task learns from the training part alone."""

import hashlib

from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import (
    DATASETS,
    HIERARCHY,
    OUTLINE,
    SNAPSHOT,
    TASK,
    TEST,
    TRAIN,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import read_dataset_file, write_table
from seqarena.pipelines.intake.datasets import data_version, outline, split


def run(project: Project, channel: Channel) -> None:
    experiment = project.experiment
    if experiment.data.hierarchy_file:
        copy = project.root / project.read(SNAPSHOT)[HIERARCHY]
        experiment = experiment.model_copy(update={"data": experiment.data.model_copy(update={"hierarchy": str(copy)})})
    datasets = {part: read_dataset_file(project.root / DATASETS / part) for part in experiment.data.locations}
    prepared = split(experiment, datasets)
    for name, frame in [(TRAIN, prepared.train), (VALIDATION, prepared.validation), (TEST, prepared.test)]:
        write_table(frame, project.root / name)
    project.write(TASK, {"task": prepared.task.name, "spec": prepared.task.spec.model_dump(mode="json")})
    summary = {**outline(datasets, prepared), "data_version": data_version(datasets)}
    if streamed := project.streamed:
        whole = hashlib.sha256(f"{summary['data_version']}{streamed.digest}".encode()).hexdigest()[:32]
        summary |= {"data_version": whole, "streamed": streamed.model_dump(exclude={"digest"})}
    project.write(OUTLINE, summary)
    project.write_metrics("prepare", summary["split"])
    for note in prepared.notes:
        channel.echo(f"  {note}")
    for warning in summary["warnings"]:
        channel.echo(f"Warning: {warning}")
