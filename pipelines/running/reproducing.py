"""`seqarena reproduce`: repeat an earlier run from the data and settings that DVC and MLflow have on record."""

import hashlib
import json
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from seqarena.components.base.errors import InputError, failing_as_damaged
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Data, Experiment
from seqarena.pipelines.experiment.documents import PARTS
from seqarena.pipelines.experiment.project import EXPERIMENT, INPUT, RESULT, SNAPSHOT, STATE, TRIALS, Project
from seqarena.pipelines.intake.datasets import usable_options
from seqarena.pipelines.running.runner import run_experiment
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.models import locate
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace

_SUFFIX = "-reproduced"


def reproduce(
    run: str,
    workspace: Workspace,
    options: Mapping[str, Any],
    changes: Mapping[str, Any],
    echo: Callable[[str], None],
    live: bool = False,
) -> dict[str, Any]:
    """Repeat the run and return its result document. It has its own name, so it never challenges a served model."""
    version = locate(_model_of(run, workspace), workspace).folder.parent
    if not (version / lineage.LOCK).exists():
        raise InputError(f"{run} is not a version that a run made, so there is nothing to reproduce.")
    with failing_as_damaged(version / RESULT):
        original = json.loads((version / RESULT).read_bytes())
        if "update" in original:
            race = f"{original['name']}/{original['update']['race']}"
            raise InputError(f"{run} is an update, which ran no search. Reproduce {race}, the run that it comes from.")
        label, task = f"{original['name']}/{original['winner']['version']}", original["task"]
    with lineage.recorded(version / "params.yaml") as params:
        command = params["search"]["command"]
    _check_family_files(version, label)
    echo(f"Restoring the data of {label}.")

    name = original["name"][: 100 - len(_SUFFIX)] + _SUFFIX
    with lineage.recorded(version / EXPERIMENT) as document:
        # These bytes have met the user's suite, whose file may be gone, as a job's always is.
        document["data"] |= dict.fromkeys([*PARTS, "sha256", "expectations"])
    document["data"] |= _restored_data(version, workspace)
    document["data"] = usable_options(Data.parse(document["data"]), task).model_dump(mode="json")
    document["resources"] |= {"address": None, "storage": None}
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch) / EXPERIMENT).write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
        experiment = Experiment.build(str(file), options, {**changes, "name": name})
    _forget_last_time(experiment, workspace)
    result = run_experiment(experiment, workspace, command, echo, live)
    timed = experiment.search.budget_seconds is not None
    with failing_as_damaged(version / RESULT):
        return {**result, "reproduces": _comparison(label, original, result, timed=timed)}


def _model_of(run: str, workspace: Workspace) -> str:
    """The version that an MLflow run, or its parent, registered. Anything else already names a model."""
    if not re.fullmatch("[0-9a-f]{32}", run) or not workspace.has_store:
        return run
    apply_defaults()
    from mlflow.exceptions import MlflowException

    from seqarena.runtime.store import open_store

    client = open_store(workspace)
    try:
        parent = client.get_run(run).data.tags.get("mlflow.parentRunId", run)
    except MlflowException:
        raise InputError(f"There is no run {run} in the MLflow store at {workspace.shown_tracking_uri}.") from None
    if not (versions := client.search_model_versions(f"run_id = '{parent}'")):
        raise InputError(f"The run {run} registered no version, so its data is not on record.")
    return f"{versions[0].name}/{max(int(version.version) for version in versions)}"


def _restored_data(version: Path, workspace: Workspace) -> dict[str, str]:
    """Restore the data and return each part's path. Paths follow from its hash, so an interrupted run resumes."""
    folder = workspace.restored(lineage.outputs(version / lineage.LOCK)[INPUT]["md5"].removesuffix(".dir"))
    for output in (INPUT, SNAPSHOT):
        if not (folder / output).exists():
            lineage.restore(workspace, version, output, folder / output)
    with failing_as_damaged(folder / SNAPSHOT, "Delete it."):
        return {part: str(folder / copy) for part, copy in json.loads((folder / SNAPSHOT).read_bytes()).items()}


def _check_family_files(version: Path, label: str) -> None:
    """Refuse if word vectors or a local model have changed since the run. DVC hashes them, but does not store them."""
    with lineage.recorded(version / lineage.LOCK) as lock:
        records = lock["stages"]["search"]["deps"]
    for record in records:
        if (path := Path(record["path"])).is_absolute() and not _is_as_recorded(path, record):
            raise InputError(f"{label} was trained with {path}, which has changed or is gone. Put it back first.")


def _is_as_recorded(path: Path, record: Mapping[str, Any]) -> bool:
    if not path.is_file():
        return bool(sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) == record["size"])
    with path.open("rb") as content:
        return bool(hashlib.file_digest(content, "md5").hexdigest() == record["md5"])


def _forget_last_time(experiment: Experiment, workspace: Workspace) -> None:
    """Delete a finished earlier reproduction, since cached results would prove nothing. An interrupted one resumes."""
    workspace.create()
    with workspace.lock(f"experiment-{experiment.name}"):
        project, storage = Project(workspace.experiment(experiment.name)), configured(experiment.resources.storage)
        if storage and (project.place_in(storage) / STATE).exists():
            for stored in (TRIALS, STATE):
                (project.place_in(storage) / stored).delete()
        if (project.root / RESULT).exists():
            shutil.rmtree(project.root)


def _comparison(label: str, original: dict[str, Any], result: dict[str, Any], *, timed: bool) -> dict[str, Any]:
    before, after = original["winner"], result["winner"]
    scores = [(winner["test"] or winner["validation"]).get(original["metric"], math.nan) for winner in (before, after)]
    same_data = original["data_version"] == result["data_version"]
    same = same_data and before["family"] == after["family"] and math.isclose(*scores, rel_tol=1e-6)
    sentence = f"This reproduces {label}: the same rows, winner and {original['metric']}."
    if not same:
        sentence = f"{label} was {before['family']} with {original['metric']} {scores[0]:.4f}, "
        sentence += f"and this is {after['family']} with {scores[1]:.4f}."
        sentence += " The same bytes were read as other rows." * (not same_data)
        sentence += " A search under a budget follows the clock; only --trials alone repeats exactly." * timed
    return {"model": label, "run_id": original["mlflow"]["run_id"], "same": same, "sentence": sentence}
