"""Write the report, complete the run's records, and register the winner. Doing so twice makes one version."""

import shutil
from typing import Any

from seqarena.components.core.bundle import MANIFEST, verify
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import DATA_DOCS, EXPERIMENT, FINAL, RESULT, RUNS, Project
from seqarena.pipelines.registry.versions import Registry
from seqarena.pipelines.report.page import render
from seqarena.pipelines.report.summary import summarise
from seqarena.pipelines.search.records import Standings
from seqarena.pipelines.search.tracking import Tracker
from seqarena.pipelines.stages.preview import make_preview
from seqarena.runtime import workspace as layout
from seqarena.runtime.files import replacing
from seqarena.runtime.links import share
from seqarena.runtime.models import verify_companions


def run(project: Project, channel: Channel) -> None:
    workspace, summary, tracker = project.workspace, summarise(project), Tracker(project)
    registry, final = Registry(workspace, tracker.client, summary["name"]), project.root / FINAL
    _complete_records(project, tracker, summary)
    if project.storage:
        (project.shared / RUNS / tracker.run_id).write(b"")

    manifest = verify(final / layout.BUNDLE)
    verify_companions(final, manifest)
    preview = make_preview(project, channel)
    key = fingerprint((final / layout.BUNDLE / MANIFEST).read_text(encoding="utf-8"), tracker.run_id)
    tags = {"family": summary["winner"]["family"], "data_version": summary["data_version"]}
    entry = registry.find(key) or registry.create(key, final / layout.BUNDLE, tracker.run_id, tags, summary["sentence"])
    folder, alias = workspace.version(registry.name, entry.number), registry.alias_for(entry)
    summary["winner"] |= {"bundle": str(folder / layout.BUNDLE), "version": entry.number, "alias": alias}
    summary["winner"]["training_text"] = manifest.training_text
    summary["report"] = str(folder / layout.REPORT)
    summary["data_docs"] = str(folder / DATA_DOCS / "index.html") if project.experiment.data.expectations else None
    summary["mlflow"] = {"tracking_uri": workspace.shown_tracking_uri, "run_id": tracker.run_id}

    if (history := final / layout.HISTORY).exists():
        with replacing(snapshot := workspace.snapshot(summary["data_version"])) as copy:
            shutil.copyfile(history, copy)
        share(workspace, snapshot)
    with registry.publishing(entry, alias, summary) as draft:
        shutil.copytree(final, draft, dirs_exist_ok=True)
        if summary["data_docs"]:
            shutil.copytree(project.root / DATA_DOCS, draft / DATA_DOCS)
        for record in (EXPERIMENT, "dvc.lock", "dvc.yaml", "params.yaml"):
            shutil.copy(project.root / record, draft)
            tracker.client.log_artifact(tracker.run_id, str(draft / record))
        (draft / layout.REPORT).write_text(render(project, summary, preview), encoding="utf-8")
    project.write(RESULT, summary)
    project.write_metrics("register", {"version": entry.number})


def _complete_records(project: Project, tracker: Tracker, summary: dict[str, Any]) -> None:
    standings = Standings.of(project)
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
