"""32 tiny trials in warm Tune actors, beside the same trials as a Ray Train job each.

    python benchmarks/speed/trials.py

Both are timed from when Ray is up until the last trial is back, so both pay for starting their workers. Ours is the
search of a real `seqarena run`, which also suggests the settings and writes to MLflow. The other only replays them.
"""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.command import SEQARENA, print_header, print_row
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment.project import TRAIN, VALIDATION, Project
from seqarena.pipelines.experiment.tables import read_table, read_task
from seqarena.pipelines.search.records import Standings, TrialSpec
from seqarena.pipelines.search.trial import TrialData, run_trial
from seqarena.runtime.embedded import EmbeddedRay
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import Workspace

TRIALS = 32
RUN = ["run", "sample:airline", "--horizon=3", "--families=dense", "--set=families.dense.epochs=1"]


def in_warm_actors(workspace: Workspace) -> float:
    command = [*SEQARENA, *RUN, f"--trials={TRIALS}", f"--workspace={workspace.root}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        said = [(time.time(), line) for line in run.stderr or ()]
    (began,) = (when for when, line in said if line.startswith("Racing"))
    ended = [when for when, line in said if line.startswith("  dense #")]
    assert (run.returncode, len(ended)) == (0, TRIALS), said
    return ended[-1] - began


def as_train_jobs(project: Project, scratch: Path) -> float:
    standings = Standings.of(project)
    orders = [trial.order for trial in standings.trials if trial.order.is_neural]
    parts = (read_table(project.root / part) for part in (TRAIN, VALIDATION))
    trial_data = TrialData(read_task(project), standings.metric, *parts)
    apply_defaults()
    with EmbeddedRay() as embedded:
        os.environ.update(embedded.client_environment)  # before Ray is imported
        import ray

        from seqarena.pipelines.placement.resources import TrialResources
        from seqarena.pipelines.placement.train_job import run_train_job
        from seqarena.runtime.cluster import connect

        def work(spec: TrialSpec) -> None:
            with tempfile.TemporaryDirectory() as folder:
                assert run_trial(spec, trial_data, FitContext(standings.metric), Path(folder)).status == "scored"

        def drive(spec: TrialSpec) -> None:
            run_train_job(lambda: work(spec), TrialResources(), Storage(str(scratch)) / f"job-{spec.number}")

        slots = int(sum(node.cpus for node in connect(embedded.address())))
        began = time.time()
        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(drive, orders))
        seconds = time.time() - began
        ray.shutdown()  # or this process would wait a minute for the Ray that is about to end, and fail
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch) / "arena")
        ours = in_warm_actors(workspace)
        print_header("Launcher", "Seconds", "Times slower")
        print_row("Warm Tune actors", f"{ours:.1f}", "")
        jobs = as_train_jobs(Project(workspace.experiment("airline")), Path(scratch))
        print_row("A Train job for each trial", f"{jobs:.0f}", f"{jobs / ours:.1f}")


if __name__ == "__main__":
    main()
