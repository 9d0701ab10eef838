"""Has the model that ships make the predictions that its report shows, on the resources of its family."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seqarena.pipelines.evaluation.trained_models import StoredModel
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import FINAL, Project
from seqarena.pipelines.experiment.tables import read_task
from seqarena.pipelines.search.budget import preview_seconds
from seqarena.pipelines.search.records import Standings
from seqarena.pipelines.stages.workers import Worker, WorkItem, load_bundle, resources_to_predict, run_tasks
from seqarena.runtime.workspace import BUNDLE, Workspace

_LEAST_SECONDS = 1e-6  # for one prediction


def make_preview(project: Project, channel: Channel) -> Any:
    """The result of `Task.preview`, or None for a task that has none."""
    if not read_task(project).preview_size():
        return None
    standings = Standings.of(project)
    winner = standings.finalist(standings.winner)
    members = [*map(standings.finalist, winner.members)] or [winner]
    each = max(sum(trial.scoring_seconds / max(trial.cases, 1) for trial in members), _LEAST_SECONDS)
    affordable = int(preview_seconds(project.experiment.search.budget_seconds) / each)
    channel.echo("Predicting for the report.")
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        resources, inputs = resources_to_predict(winner, project, channel), [project.root / FINAL]
        work = WorkItem(partial(_preview, project.workspace, affordable), resources, inputs, Path(scratch))
        return run_tasks([work], project, channel)[0]


def _preview(workspace: Workspace, affordable: int, inputs: Sequence[Path], output: Path, worker: Worker) -> Any:
    bundle = load_bundle(inputs[0] / BUNDLE, worker)
    model = StoredModel("the model", bundle, inputs[0] / BUNDLE, workspace)
    return bundle.task.preview(replace(model, bundle=bundle.with_history(model.history)), affordable)
