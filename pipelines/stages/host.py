"""The process in which a run's stages execute. It starts DVC, which decides which stages need to run.

With a process for each stage, a run would import pandas, torch and MLflow several times over, and join Ray as often.
"""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.base.redaction import redact
from seqarena.pipelines import stages
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import METRICS, STATE, Project
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import DISK_FULL

# DVC's run cache could skip `search` and `register`, which have side effects beyond their outputs.
_REPRODUCE = ["repro", "--no-run-cache"]
# At Python's default of 700, garbage collection takes a seventh of our import time, and the objects all survive.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def main(stage: str | None = None) -> NoReturn:
    """Bring the project in the working directory up to date, or run one `stage` for a bare `dvc repro`."""
    apply_defaults()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    project = Project(Path.cwd())
    with Channel(project.experiment.resources.address, supervised=stage is None) as channel:
        if stage:
            status = _run_stage(stage, project, channel)
        elif project.storage:
            status = _bring_up_to_date(project, channel, project.shared / STATE)
        else:
            status = _dvc(_REPRODUCE, project, channel)
    sys.stdout.flush()
    os._exit(status)  # every output is closed by now, and unloading torch and MLflow takes seconds


def _bring_up_to_date(project: Project, channel: Channel, state: Storage) -> int:
    """Run the stages with a storage: resume from its last run if the workspace is new, and push before registering."""
    if not (project.root / lineage.LOCK).exists() and state.get_folder(project.root):
        channel.echo("Fetching the last run's stages from the storage.")
        _dvc(["pull", "--allow-missing"], project, channel)  # a missing output is stale, and is made again
    if status := _dvc([*_REPRODUCE, "refit"], project, channel):
        return status
    if status := _dvc(["push", "--with-deps", "refit"], project, channel):
        return status
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(project.root / lineage.LOCK, scratch)
        shutil.copytree(project.root / METRICS, Path(scratch) / METRICS, ignore=shutil.ignore_patterns("register.*"))
        state.put_folder(Path(scratch))
    return _dvc([*_REPRODUCE, "--single-item", "register"], project, channel)


def _dvc(arguments: list[str], project: Project, channel: Channel) -> int:
    """Run a DVC command, and the stages that it asks for."""
    environment = {**os.environ, **lineage.environment(project.root)}
    environment |= {stages.HOSTED: "1", "SEQARENA_PYTHON": sys.executable, "SHELL": "/bin/sh"}
    with subprocess.Popen(
        [*lineage.DVC, *arguments],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as dvc:
        assert dvc.stdout
        for line in dvc.stdout:
            _, asked, stage = line.partition(stages.REQUEST)
            if asked:
                print(_run_stage(stage.strip(), project, channel), file=dvc.stdin, flush=True)
                gc.collect()  # free this stage's tables before the next one reads its own
                gc.freeze()  # what is left is libraries, which no later collection need walk again
            else:
                print(line, end="", flush=True)
    return dvc.returncode


def _run_stage(stage: str, project: Project, channel: Channel) -> int:
    channel.begin(stage)
    try:
        import_module(f"{stages.__name__}.{stage}").run(project, channel)
        project.share_outputs()  # before DVC would copy them to its cache
    except InputError as error:
        channel.send("refused", str(error))
        return 2
    except Exception as error:
        traceback.print_exc()
        kind = "" if isinstance(error, StageError) else f"{type(error).__name__}: "
        cause = f"{kind}{redact(str(error)).strip().rstrip('.')[-300:]}"
        channel.send("crashed", f"The {stage} stage failed: {DISK_FULL if DISK_FULL in str(error) else cause}")
        return 1
    return 0


if __name__ == "__main__":
    main()
