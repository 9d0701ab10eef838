"""The grounds on which the gate passes an update, which has seen all the data there is and so has no score."""

import warnings
from collections.abc import Iterator
from typing import Any

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.refitting import configuration


def update_grounds(update: TrainedModel, champion: TrainedModel, checks: int) -> Iterator[str]:
    """Yield each ground that holds, and raise `GateError` at the first that does not.

    `checks` counts the expectations that the update's data met, without which it would not have been registered.
    """
    updater = update.bundle.task.updater()
    try:
        if _configuration(update) != _configuration(champion):
            raise GateError("it has the configuration of another champion. Update this one")
        yield "it has the same configuration"
        yield updater.check_data(update, champion)
        yield f"its data passed {counted(checks, 'check')}"
        if (refusal := _refusal_without_data(update)) and not _refusal_without_data(champion):
            raise GateError(f"unlike the champion, it cannot predict without DATA. {refusal.rstrip('.')}")
        yield "it accepts the same requests"
        yield updater.check_predictions(update, champion)
    except GateError as fault:
        raise GateError(f"{update.label} does not pass as an update of {champion.label}: {fault}.") from None


def _configuration(model: TrainedModel) -> dict[str, Any]:
    task = model.bundle.task
    return configuration(model.bundle) | task.updater().fixed_spec(task.spec)


def _refusal_without_data(model: TrainedModel) -> str | None:
    """Why the model cannot answer from its stored history, if it cannot."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about what `predict` would leave out
            model.bundle.parse(model.bundle.task.Request.from_history(model))
    except InputError as error:
        return str(error)
    return None
