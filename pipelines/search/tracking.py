"""Log to MLflow: a parent run, and a child run for each trial. Logging the same thing twice changes nothing."""

import time
from collections.abc import Mapping
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import OUTLINE, Project
from seqarena.pipelines.registry.versions import experiment_of
from seqarena.pipelines.search.records import Trial
from seqarena.runtime.store import open_store

_RUN_KEY = "seqarena.run_key"
_TRIAL_KEY = "seqarena.trial_key"
_BATCH = 900  # MLflow takes 1,000 entries in one call


class Tracker:
    """Logs the project's current run. If that was interrupted, its parent run is found again and continued."""

    def __init__(self, project: Project) -> None:
        workspace, experiment, outline = project.workspace, project.experiment, project.read(OUTLINE)
        self.client = open_store(workspace)
        self.data_version: str = outline["data_version"]
        with workspace.lock("store"):
            self.experiment_id = experiment_of(self.client, workspace, experiment.name)
        # The run's key ignores where the files are and which cluster runs them.
        settings = experiment.model_dump(mode="json", exclude={"data": set(experiment.data.locations)})
        settings["resources"] = experiment.resources.deciding
        key = fingerprint(self.data_version, project.invocation.command, settings)
        if found := self.client.search_runs([self.experiment_id], f"tags.`{_RUN_KEY}` = '{key}'"):
            self.run_id: str = found[0].info.run_id
        else:
            tags = {_RUN_KEY: key, "data_version": self.data_version, "task": outline["task"]}
            self.run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=experiment.name).info.run_id
            params = {"data_version": self.data_version, **settings["search"], **settings["resources"]}
            self.client.log_batch(self.run_id, params=_params({**settings["data"], **params}))
        self._children: dict[str, str] = {}
        mine = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{self.run_id}'"
        for child in self.client.search_runs([self.experiment_id], mine, max_results=50_000):
            if child.info.status == "RUNNING":  # a killed driver left it half written
                self.client.delete_run(child.info.run_id)
            else:
                self._children[child.data.tags[_TRIAL_KEY]] = child.info.run_id

    def log_trial(self, trial: Trial) -> str:
        """Log the trial as a child run unless it is logged already, and return that run's id."""
        order = trial.order
        if (key := fingerprint(order.key, order.settings, trial.validation)) in self._children:
            return self._children[key]
        tags = {
            MLFLOW_PARENT_RUN_ID: self.run_id,
            _TRIAL_KEY: key,
            "family": order.family,
            "data_version": self.data_version,
            "launcher": trial.launcher,
            "outcome": trial.history.ended if trial.history else trial.status,
        }
        resumed_at = trial.history and trial.history.resumed_at
        optional = {"reason": trial.reason, "node": trial.node, "gpus": ",".join(trial.gpus), "resumed_at": resumed_at}
        tags |= {name: str(value) for name, value in optional.items() if value}
        began = int(1000 * (time.time() - trial.seconds))
        run_id: str = self.client.create_run(self.experiment_id, began, tags, order.label).info.run_id
        facts = {
            "family": order.family,
            "seed": order.seed,
            "workers": trial.workers,
            "data_version": self.data_version,
        }
        self.client.log_batch(run_id, params=_params({**order.settings, **facts}))
        metrics = _trial_metrics(trial)
        for start in range(0, len(metrics), _BATCH):
            self.client.log_batch(run_id, metrics=metrics[start : start + _BATCH])
        self.client.set_terminated(run_id, "FINISHED" if trial.status == "scored" else "FAILED")
        self._children[key] = run_id
        return run_id

    def log_metrics(self, run_id: str, figures: Mapping[str, float]) -> None:
        self.client.log_batch(run_id, metrics=_metrics(figures))


def _params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)) for key, value in values.items() if value is not None]


def _metrics(figures: Mapping[str, float | None], step: int = 0) -> list[Metric]:
    now = int(1000 * time.time())
    return [Metric(key, value, now, step) for key, value in figures.items() if value is not None]


def _trial_metrics(trial: Trial) -> list[Metric]:
    if trial.status != "scored":
        return []
    metrics = _metrics({f"validation_{name}": value for name, value in trial.validation.items()})
    metrics += _metrics(trial.model_dump(include={"parameters", "latency_ms", "fit_seconds", "cpu_seconds"}))
    if history := trial.history:
        metrics += _metrics({"epoch_seconds": history.epoch_seconds, "steps_to_best": history.best.step})
        for point in history.curve:
            metrics += _metrics({"train_loss": point.train_loss, "validation_loss": point.validation_loss}, point.step)
    return metrics
