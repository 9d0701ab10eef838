"""Write the report, complete the run's records, and register the winner. Doing so twice makes one version."""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from seqarena.components.bundle import MANIFEST
from seqarena.pipelines.channel import Channel
from seqarena.pipelines.project import EXPERIMENT, FINAL, RESULT, STANDINGS, Project
from seqarena.pipelines.report.page import render
from seqarena.pipelines.search.ledger import fingerprint
from seqarena.pipelines.search.records import Standings
from seqarena.pipelines.summary import summarise
from seqarena.pipelines.tracking import Tracker
from seqarena.runtime import pyfunc
from seqarena.runtime import workspace as layout
from seqarena.runtime.store import CHALLENGER, CHAMPION, VERSION_ARTIFACT, holds_run

_BUNDLE_KEY = "seqarena.bundle_key"


def run(project: Project, channel: Channel) -> None:
    workspace, summary, tracker = project.workspace, summarise(project), Tracker(project)
    name, final, client = summary["name"], project.root / FINAL, tracker.client
    _complete_records(project, tracker, summary)

    key = fingerprint((final / layout.BUNDLE / MANIFEST).read_text(encoding="utf-8"), tracker.run_id)
    number = _find_version(client, name, key) or _create_version(project, tracker, summary, key)
    folder = workspace.version(name, number)
    aliases = client.get_registered_model(name).aliases
    alias = CHAMPION if int(aliases.get(CHAMPION, number)) == number else CHALLENGER
    summary["winner"] |= {"bundle": str(folder / layout.BUNDLE), "version": number, "alias": alias}
    summary["report"] = str(folder / layout.REPORT)
    summary["mlflow"] = {"tracking_uri": workspace.shown_tracking_uri, "run_id": tracker.run_id}

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".registering-") as scratch:
        draft = Path(shutil.copytree(final, Path(scratch) / VERSION_ARTIFACT))
        for record in (EXPERIMENT, "dvc.lock", "dvc.yaml", "params.yaml"):
            shutil.copy(project.root / record, draft)
            client.log_artifact(tracker.run_id, str(draft / record))
        (draft / layout.REPORT).write_text(render(project, summary), encoding="utf-8")
        (draft / layout.RESULT).write_text(json.dumps(summary, indent=1), encoding="utf-8")
        client.log_artifacts(tracker.run_id, str(draft), f"{VERSION_ARTIFACT}-{number}")
        if not holds_run(folder, tracker.run_id):
            draft.rename(folder)
    if (history := final / layout.HISTORY).exists():
        snapshot = workspace.snapshot(summary["data_version"])
        snapshot.parent.mkdir(exist_ok=True)
        shutil.copy(history, snapshot)

    # The alias moves last, so it never points at a version that is not whole.
    client.set_registered_model_alias(name, alias, str(number))
    client.set_terminated(tracker.run_id)
    project.write(RESULT, summary)
    project.write_metrics("register", {"version": number})


def _complete_records(project: Project, tracker: Tracker, summary: dict[str, Any]) -> None:
    standings = Standings.model_validate(project.read(STANDINGS))
    for trial in standings.trials:
        tracker.log_trial(trial)
    for row in summary["leaderboard"]:
        child = tracker.log_trial(standings.finalist(row["family"]))
        tracker.log_metrics(child, _prefixed(row, "test"))
    tracker.log_metrics(
        tracker.run_id, _prefixed(summary["winner"], "validation") | _prefixed(summary["winner"], "test")
    )
    for tag, value in [("winner", summary["winner"]["family"]), ("verdict", summary["verdict"])]:
        tracker.client.set_tag(tracker.run_id, tag, value)


def _prefixed(row: dict[str, Any], part: str) -> dict[str, float]:
    return {f"{part}_{metric}": value for metric, value in (row[part] or {}).items()}


def _find_version(client: MlflowClient, name: str, key: str) -> int | None:
    found = client.search_model_versions(f"name = '{name}' and tags.`{_BUNDLE_KEY}` = '{key}'")
    return int(found[0].version) if found else None


def _create_version(project: Project, tracker: Tracker, summary: dict[str, Any], key: str) -> int:
    name, client = summary["name"], tracker.client
    mlflow.set_tracking_uri(project.workspace.tracking_uri)
    mlflow.set_experiment(experiment_id=tracker.experiment_id)
    with tempfile.TemporaryDirectory() as scratch, mlflow.start_run(tracker.run_id):
        (script := Path(scratch) / "model.py").write_text(pyfunc.SCRIPT)
        logged = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(script),
            artifacts={"bundle": str(project.root / FINAL / layout.BUNDLE)},
            pip_requirements=[f"seqarena>={version('seqarena')}"],  # given, or MLflow spends a minute inferring them
        )
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {_BUNDLE_KEY: key, "family": summary["winner"]["family"], "data_version": summary["data_version"]}
    created = client.create_model_version(
        name, logged.model_uri, tracker.run_id, tags, description=summary["sentence"], model_id=logged.model_id
    )
    return int(created.version)
