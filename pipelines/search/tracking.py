"""Log to MLflow: a parent run, and a child run for each trial. Logging the same thing twice changes nothing."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from seqarena.components.training.context import Point
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import OUTLINE, Project
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.runtime.store import experiment_of, open_store

_RUN_KEY = "seqarena.run_key"
_TRIAL_KEY = "seqarena.trial_key"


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
        self._logged_steps: dict[str, set[int]] = {}  # of the trials that are running
        mine = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{self.run_id}'"
        for child in self.client.search_runs([self.experiment_id], mine, max_results=50_000):
            if child.info.status == "RUNNING":  # a killed driver left it half written
                self.client.delete_run(child.info.run_id)
            else:
                self._children[child.data.tags[_TRIAL_KEY]] = child.info.run_id

    def start_trial(self, key: str, spec: TrialSpec) -> None:
        """Open the child run of a trial, unless it has one."""
        if key in self._children:
            return
        facts = {"family": spec.family, "data_version": self.data_version}
        tags = {MLFLOW_PARENT_RUN_ID: self.run_id, _TRIAL_KEY: key, **facts}
        run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=spec.label).info.run_id
        self.client.log_batch(run_id, params=_params({**spec.settings, **facts, "seed": spec.seed}))
        self._children[key], self._logged_steps[key] = run_id, set()

    def log_curve(self, key: str, curve: Sequence[Point], scores: Callable[[Point], Mapping[str, float]]) -> None:
        """Log those points of a running trial that are new. `scores` gives a point's validation scores by name."""
        metrics, logged = [], self._logged_steps[key]
        for point in curve:
            if point.step not in logged:
                logged.add(point.step)
                figures = point.model_dump(include={"epoch", "train_loss", "validation_loss"})
                metrics += _metrics(figures | _validation(scores(point)), point.step)
        if metrics:
            self.client.log_batch(self._children[key], metrics=metrics)

    def log_trial(self, trial: Trial, scores: Callable[[Point], Mapping[str, float]] = lambda _: {}) -> str:
        """Complete the trial's child run unless it is complete, and return that run's id."""
        order, history = trial.order, trial.history
        self.start_trial(key := trial.tune_id or fingerprint(order.key, order.settings, trial.validation), order)
        if key not in self._logged_steps:
            return self._children[key]
        self.log_curve(key, history.curve if history else [], scores)
        tags = trial.model_dump(include={"launcher", "reason", "node"}) | {"gpus": ",".join(trial.gpus)}
        tags |= {"outcome": history.ended if history else trial.status, "resumed_at": history and history.resumed_at}
        figures = trial.model_dump(include={"parameters", "latency_ms", "fit_seconds", "cpu_seconds"})
        figures |= {"epoch_seconds": history.epoch_seconds, "steps_to_best": history.best.step} if history else {}
        # After the curve's last step, since MLflow shows a run's latest value, and the best epoch's weights are kept.
        metrics = _metrics(figures | _validation(trial.validation), max(self._logged_steps.pop(key), default=-1) + 1)
        self.client.log_batch(
            self._children[key],
            metrics=metrics if trial.validation else [],
            params=_params({"workers": trial.workers}),
            tags=[RunTag(name, str(value)) for name, value in tags.items() if value],
        )
        status = {"scored": "FINISHED", "stopped": "KILLED"}.get(trial.status, "FAILED")
        self.client.set_terminated(self._children[key], status)
        return self._children[key]

    def log_metrics(self, run_id: str, figures: Mapping[str, float]) -> None:
        self.client.log_batch(run_id, metrics=_metrics(figures))


def _params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(key, str(value)) for key, value in values.items() if value is not None]


def _metrics(figures: Mapping[str, float | None], step: int = 0) -> list[Metric]:
    now = int(1000 * time.time())
    return [Metric(key, value, now, step) for key, value in figures.items() if value is not None]


def _validation(scores: Mapping[str, float]) -> dict[str, float]:
    return {f"validation_{name}": value for name, value in scores.items()}
