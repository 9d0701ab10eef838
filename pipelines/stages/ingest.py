"""Copy the user's data into the project, where DVC stores it by hash. Later stages never read the original."""

import json
import os
import time

from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.locations import fetch, is_local
from seqarena.components.data.tables.limits import no_size_limit
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import INPUT, LOCATIONS, SNAPSHOT, Project


def run(project: Project, channel: Channel) -> None:
    data = project.experiment.data
    locations = json.loads(os.environ[LOCATIONS]) if LOCATIONS in os.environ else data.locations
    copies = {}
    for part, location in locations.items():
        began = time.time()
        with no_size_limit(bool(data.stream)):
            copy = fetch(location, project.root / INPUT / part, data.sha256 if part == "path" else None)
        copies[part] = copy.relative_to(project.root).as_posix()
        if not is_local(location):
            project.extend_deadline(time.time() - began)
    project.write(SNAPSHOT, copies)
    project.write_metrics("ingest", {"bytes": sum(file.stat().st_size for file in files_in(project.root / INPUT))})
