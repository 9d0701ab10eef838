"""`--promote`: put each version that a schedule trains through the promotion gate, once.

A firing tags the model with its latest version before it trains, and removes the tag once the gate has answered. So
wherever a firing is cut short, the next one knows that the versions after that one are the schedule's. The tag is in
MLflow, since a cron pod's own files end with it.
"""

import math
from contextlib import suppress

from mlflow.exceptions import MlflowException

from seqarena.components.base.errors import GateError
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.pipelines.registry.gate import promote
from seqarena.pipelines.schedules.records import ScheduledRun
from seqarena.runtime.registry import CHALLENGER, RegisteredModel
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace

_TAG = "seqarena.schedule.ungated_after"


class ScheduledPromotion:
    """Gates each scheduled version once. Create it before the run, to tag the model with its last earlier version."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._model = model = RegisteredModel(workspace, open_store(workspace), name)
        self._ungated_after = math.inf
        if versions := model.versions():
            self._ungated_after = int(model.entry().tags.get(_TAG, max(versions)))
            model.client.set_registered_model_tag(name, _TAG, self._ungated_after)

    def judge(self, firing: ScheduledRun, alias: str | None) -> ScheduledRun:
        """The firing, with the gate's answer if its version, which has `alias`, has not had one."""
        model = self._model
        is_owed = firing.model == model.name and (firing.version or 0) > self._ungated_after
        if alias == CHALLENGER and (firing.outcome == "trained" or is_owed):
            reference = f"{firing.model}/{firing.version}"
            answer = promote(model.workspace, reference, None, ReadOptions(), None, force=False)
            if answer.refused and answer.score is None:  # it could not compare, as when the storage is down
                raise GateError(answer.reason)
            firing = firing.but(outcome="refused" if answer.refused else "promoted", message=answer.reason)
        with suppress(MlflowException):  # at worst the gate is asked again
            model.client.delete_registered_model_tag(model.name, _TAG)
        return firing
