"""Copy the user's data into the project, where DVC stores it by hash. Later stages never read the original."""

import json
import os
import time

from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.source import Local
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import HIERARCHY, INPUT, LOCATIONS, SNAPSHOT, Project


def run(project: Project, channel: Channel) -> None:
    data = project.experiment.data
    if LOCATIONS in os.environ:  # the stored experiment has no secrets in its addresses
        data = data.model_copy(update=json.loads(os.environ[LOCATIONS]))
    began = time.time()
    copies = {
        part: copy.relative_to(project.root).as_posix() for part, copy in data.fetch(project.root / INPUT).items()
    }
    if data.hierarchy_file:
        copy = Local(data.hierarchy_file).fetch(project.root / INPUT / HIERARCHY)
        copies[HIERARCHY] = copy.relative_to(project.root).as_posix()
    if data.addresses:
        project.extend_deadline(time.time() - began)
    project.write(SNAPSHOT, copies)
    project.write_metrics("ingest", {"bytes": sum(file.stat().st_size for file in files_in(project.root / INPUT))})
