"""Whether each task's default run keeps its budget, and how much of its core time goes to models.

    python benchmarks/speed/budgets.py DATA_FOLDER [TASK ...] [--budget 2m]

The share is the CPU time inside fits and scoring passes, over the command's wall time on every core.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.command import print_header, print_row, seqarena
from benchmarks.text_tasks import MULTI30K, XQUAD
from seqarena.pipelines.experiment.config import seconds
from seqarena.pipelines.experiment.project import METRICS, Project
from seqarena.runtime.workspace import Workspace

COMMANDS = {
    "forecast": ["run", "forecast/m4_hourly_train.csv.gz", "--horizon=48"],
    "classify": ["run", "classify/trec_train.csv", "--test=classify/trec_test.csv"],
    "tag": ["run", "tag/snips_train.conll", "--validation=tag/snips_dev.conll", "--test=tag/snips_test.conll"],
    "translate": ["run", *MULTI30K],
    "summarize": ["run", "summarize/scitldr_train.jsonl.gz"],
    "generate": ["run", "lm/tiny_shakespeare.txt", "--task=generate"],
    "answer": ["run", XQUAD],
    "fill": ["pretrain", "lm/wikitext2_valid.txt"],
}


def measure(task: str, data: Path, budget: str, workspace: Workspace) -> None:
    flags = [f"--name={task}", f"--budget={budget}", f"--workspace={workspace.root}"]
    result, taken = seqarena(*COMMANDS[task], *flags, cwd=data)
    project = Project(workspace.experiment(task))
    stages = [project.read(f"{METRICS}/{stage}.json") for stage in ("search", "evaluate", "refit")]
    share = sum(stage["cpu_seconds"] for stage in stages) / (taken * len(os.sched_getaffinity(0)))
    limit, winner = 1.1 * seconds(budget) + 10, result["winner"]["family"].rsplit("/", 1)[-1]
    print_row(f"`{task}`", budget, round(taken), round(limit), f"{share:.0%}", stages[0]["trials"], f"`{winner}`")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"all by default: {', '.join(COMMANDS)}")
    parser.add_argument("--budget", default="2m")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each run's workspace in this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - COMMANDS.keys():
        parser.error(f"unknown tasks: {', '.join(sorted(unknown))}")
    print_header("Task", "Budget", "Seconds", "Limit", "Share for models", "Trials", "Winner")
    for task in arguments.tasks or COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(task, arguments.data, arguments.budget, Workspace.at((arguments.keep or Path(scratch)) / task))


if __name__ == "__main__":
    main()
