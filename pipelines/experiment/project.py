"""One experiment's DVC project: its stages, their parameters and the files that pass between them."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import yaml

from seqarena.components.base.errors import failing_as_damaged
from seqarena.components.base.settings import Settings
from seqarena.components.data.sources.folders import has_linked_folders
from seqarena.components.data.sources.source import Local, Sample
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.links import share
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import Workspace, write_atomically

STAGES = ("ingest", "validate", "prepare", "search", "evaluate", "refit", "register")

INPUT = "input"
SNAPSHOT = "input.json"
HIERARCHY = "hierarchy"
"""The folder in the input, and the key in the snapshot, of the file that --hierarchy names."""
DATASETS = "datasets"
SHARDS = "shards"
STREAMED = "record.json"
"""In the folder of the shards."""
CHECKS = "checks.json"
DATA_DOCS = "data_docs"
TASK = "prepared/task.json"
TRAIN = "prepared/train.parquet"
VALIDATION = "prepared/validation.parquet"
TEST = "prepared/test.parquet"
OUTLINE = "prepared/outline.json"
FINALISTS = "finalists"
STANDINGS = "standings.json"
TESTED = "tested"
EVALUATION = "evaluation.json"
FINAL = "final"
RESULT = "result.json"
EXPERIMENT = lineage.EXPERIMENT
METRICS = "metrics"
LOG, PREVIOUS_LOG = "run.log", "run.previous.log"
TRIALS = "trials"

# In the storage.
EXPERIMENTS = "experiments"
STATE = "state.tar"
"""The lock file and metrics of the last run, from which a new workspace resumes."""
RUNS = "runs"
"""An empty file for each MLflow run, by which `gc` knows that it is asking the right store."""

LOCATIONS = "SEQARENA_DATA_LOCATIONS"
"""The variable in which `ingest` gets the data's locations with their secrets, as JSON. No file may hold those."""

_INVOCATION = "invocation.json"


class Invocation(Settings):
    """The command being run and its deadline. This file is no dependency, so a new deadline makes no stage stale."""

    command: Literal["run", "train"]
    deadline: float | None
    """When the budget ends, by `time.time()`."""


class Streamed(Settings):
    """The record of a streamed dataset: how many rows were sampled, and how many went to shards."""

    sampled: int
    rows: int
    cutoff: float | None
    """A row is in the sample if its rank is no higher, as are a few others. None for a running text."""
    digest: str

    @property
    def sentence(self) -> str:
        return (
            f"The held-out parts, the vocabulary and the baselines come from a sample of {self.sampled:,} rows. "
            f"The networks also train on the other {self.rows:,}, as a stream."
        )


@dataclass(frozen=True)
class Project:
    root: Path

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root.parents[1])

    @property
    def experiment(self) -> Experiment:
        with lineage.recorded(self.root / EXPERIMENT) as document:
            return Experiment.model_validate(document)

    @property
    def invocation(self) -> Invocation:
        return Invocation.model_validate(self.read(_INVOCATION))

    @property
    def storage(self) -> Storage | None:
        return Storage(location) if (location := self.experiment.resources.storage) else None

    @property
    def shared(self) -> Storage:
        """The experiment's folder that every node can reach: in the storage, or else the project's own folder."""
        return self.place_in(storage) if (storage := self.storage) else Storage(str(self.root))

    def place_in(self, storage: Storage) -> Storage:
        return storage / EXPERIMENTS / self.root.name

    @property
    def streamed(self) -> Streamed | None:
        """The record of the rows that the sample left out, if there are any."""
        record = Streamed.model_validate(self.read(f"{SHARDS}/{STREAMED}")) if self.experiment.data.stream else None
        return record if record and record.rows else None

    def read(self, name: str) -> Any:
        with failing_as_damaged(self.root / name, "Delete it, and run the experiment again."):
            return json.loads((self.root / name).read_bytes())

    def write(self, name: str, document: Any) -> None:
        write_atomically(self.root / name, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False))

    def write_metrics(self, stage: str, metrics: dict[str, Any]) -> None:
        """Write a stage's metrics for `dvc metrics show`."""
        self.write(_metrics(stage), metrics)

    def share_outputs(self) -> None:
        """Link the large outputs of every stage to the cache, since DVC also restores some as copies."""
        for stage in yaml.safe_load((self.root / "dvc.yaml").read_bytes())["stages"].values():
            for output in stage["outs"]:
                share(self.workspace, self.root / output)

    def extend_deadline(self, seconds: float) -> None:
        """Extend the deadline, so that a wait such as a download does not count against the budget."""
        if (invocation := self.invocation).deadline is not None:
            self.write(_INVOCATION, {**invocation.model_dump(), "deadline": invocation.deadline + seconds})

    def lay_out(self, experiment: Experiment, invocation: Invocation) -> None:
        """Write the project's definition. Outputs of earlier runs stay, and DVC decides whether they are stale."""
        experiment, storage = experiment.redacted(), experiment.resources.storage
        lineage.configure(self.root, self.workspace, Storage(storage) if storage else None)
        write_atomically(self.root / ".dvcignore", f"__pycache__\n/{TRIALS}\n")
        self.write(_INVOCATION, invocation.model_dump())
        for name, document in [
            (EXPERIMENT, experiment.model_dump(mode="json", exclude_none=False)),
            ("params.yaml", self._params(experiment, invocation)),
            ("dvc.yaml", {"stages": _stages(experiment)}),
        ]:
            write_atomically(self.root / name, yaml.safe_dump(document, sort_keys=False, allow_unicode=True))

    def _params(self, experiment: Experiment, invocation: Invocation) -> dict[str, Any]:
        data, metric = experiment.data, experiment.search.custom_metric()
        metric_source = {"metric_source": metric.digest} if metric else {}
        return {
            "seqarena": version("seqarena"),
            "ingest": {**data.locations, "sha256": data.sha256, HIERARCHY: data.hierarchy_file},
            "validate": {
                "task": experiment.task,
                "level_columns": data.hierarchy_columns,
                **data.model_dump(include={*ReadOptions.model_fields, "stream"}),
            },
            "prepare": data.model_dump(include=set(SplitOptions.model_fields)),
            "search": {
                "command": invocation.command,
                # As text: DVC folds a long key with a space in it, such as a folder, into a lock that it cannot read.
                "families": json.dumps(experiment.model_dump(mode="json")["families"], sort_keys=True),
                **experiment.search.model_dump(),
                **metric_source,
                **experiment.resources.deciding,
                **experiment.model_dump(include={"family_resources"}),
            },
            "evaluate": {"seed": experiment.search.seed, **metric_source},
            "refit": {"name": experiment.name},
            "register": {"name": experiment.name, "workspace": str(self.workspace.root)},
        }


def _metrics(stage: str) -> str:
    return f"{METRICS}/{stage}.json"


def _stages(experiment: Experiment) -> dict[str, Any]:
    sides = experiment.data.sides
    local = [side.location for side in sides if isinstance(side, Local) and Path(side.location).exists()]
    files = [location for location in local if not has_linked_folders(Path(location))]
    parts, shards = [TASK, TRAIN, VALIDATION], [SHARDS] if experiment.data.stream else []
    suite, docs = ([experiment.data.expectations], [DATA_DOCS]) if experiment.data.expectations else ([], [])
    pairs = [experiment.data.hierarchy_file] if experiment.data.hierarchy_file else []
    wiring = {
        "ingest": (sorted({*files, *pairs}), [INPUT, SNAPSHOT]),
        "validate": ([INPUT, SNAPSHOT, *suite], [DATASETS, CHECKS, *docs, *shards]),
        "prepare": ([DATASETS, *shards, *([INPUT, SNAPSHOT] if pairs else [])], [*parts, TEST, OUTLINE]),
        "search": ([*parts, *shards, *experiment.family_files()], [FINALISTS, STANDINGS]),  # never TEST
        "evaluate": ([*parts, TEST, FINALISTS, STANDINGS], [TESTED, EVALUATION]),
        "refit": ([*parts, TEST, TESTED, STANDINGS, EVALUATION, OUTLINE, DATASETS], [FINAL]),
        "register": ([FINAL, STANDINGS, EVALUATION, OUTLINE, CHECKS, *docs], [RESULT]),
    }
    stages: dict[str, Any] = {
        stage: {
            # The backslash leaves "${" to the shell; DVC would otherwise read it as one of its own variables.
            "cmd": f'"\\${{SEQARENA_PYTHON:-python}}" -P -m seqarena.pipelines.stages {stage}',
            "deps": [dep.replace("${", "\\${") for dep in deps],
            "params": ["seqarena", stage],
            "outs": outs,
            "metrics": [{_metrics(stage): {"cache": False}}],
        }
        for stage, (deps, outs) in wiring.items()
    }
    # DVC cannot see a change behind an address, a glob or a link, so `ingest` reruns. Equal bytes skip later stages.
    unseen = [side for side in sides if side.location not in files and not isinstance(side, Sample)]
    hashed = experiment.data.sources["path"].sides if experiment.data.sha256 else ()
    pinned = [side for side in hashed if not isinstance(side, Local)]
    stages["ingest"]["always_changed"] = unseen not in ([], pinned)
    return stages
