"""Read the snapshot, and validate it with its task's Great Expectations suite and the user's."""

from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import CHECKS, DATA_DOCS, DATASETS, HIERARCHY, SHARDS, SNAPSHOT, Project
from seqarena.pipelines.experiment.tables import write_dataset
from seqarena.pipelines.intake.datasets import read_files
from seqarena.pipelines.report.formatting import passed


def run(project: Project, channel: Channel) -> None:
    files = {part: project.root / copy for part, copy in project.read(SNAPSHOT).items() if part != HIERARCHY}
    datasets = read_files(project.experiment, files, project.root / SHARDS)
    main = datasets["path"]
    channel.echo(f"Read {main.rows:,} rows of {files['path'].name} for the task {main.task}.")
    for note in main.notes:
        channel.echo(f"  {note}")
    channel.expect_ray()  # Great Expectations is about to keep one core busy for seconds
    from seqarena.pipelines.intake.checks import check_files

    checks = check_files(project.experiment.data, datasets, files, project.root / DATA_DOCS)
    for part, dataset in datasets.items():
        write_dataset(dataset, project.root / DATASETS / part)
    project.write(CHECKS, checks)
    project.write_metrics("validate", {"rows": main.rows, "expectations_met": len(checks)})
    channel.echo(passed(len(checks)))
