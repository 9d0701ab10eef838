"""Which versions a schedule still owes to the gate. It is kept in MLflow, since a cron pod's own files end with it.

A firing tags the model with its latest version before it trains, and removes the tag once the gate has answered. So
wherever a firing is cut short, the next one knows that the versions after that one are the schedule's.
"""

from contextlib import suppress

from mlflow.exceptions import MlflowException

from seqarena.components.base.errors import InputError
from seqarena.runtime.registry import RegisteredModel
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace

_TAG = "seqarena.schedule.ungated_after"


def mark(workspace: Workspace, name: str) -> int | None:
    """Tag the model unless an earlier firing has, and return the tag's version. None if there is no model yet."""
    client = open_store(workspace)
    if not (versions := RegisteredModel(workspace, client, name).versions()):
        return None
    latest = int(client.get_registered_model(name).tags.get(_TAG, max(versions)))
    client.set_registered_model_tag(name, _TAG, latest)
    return latest


def clear(workspace: Workspace, name: str) -> None:
    with suppress(InputError, MlflowException):  # the gate has answered, and at worst it is asked again
        open_store(workspace).delete_registered_model_tag(name, _TAG)
