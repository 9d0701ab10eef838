"""What DVC runs: `python -m seqarena.pipelines.stages STAGE`, in the project's folder."""

import os
import sys
import traceback
from importlib import import_module
from pathlib import Path

from seqarena.components.errors import InputError
from seqarena.pipelines.channel import Channel
from seqarena.pipelines.project import Project
from seqarena.runtime.environment import apply_defaults


def main(stage: str) -> int:
    apply_defaults()
    project = Project(Path.cwd())
    with Channel(project.experiment.resources.address) as channel:
        channel.send("began", stage)
        try:
            import_module(f"{__package__}.{stage}").run(project, channel)
        except InputError as error:
            channel.send("refused", str(error))
            return 2
        except Exception as error:
            traceback.print_exc()
            channel.send("crashed", f"{type(error).__name__}: {str(error).strip().rstrip('.')[-300:]}")
            return 1
    return 0


if __name__ == "__main__":
    status = main(sys.argv[1])
    sys.stdout.flush()
    os._exit(status)  # every output is closed by now, and unloading torch or MLflow takes up to a second a stage
