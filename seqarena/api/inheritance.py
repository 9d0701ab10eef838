"""`train --from`: the settings and data options that a new model inherits from an earlier one."""

import os
from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX, task_class
from seqarena.pipelines.experiment.config import Data, Experiment
from seqarena.pipelines.intake.datasets import usable_options
from seqarena.runtime.models import locate
from seqarena.runtime.workspace import TESTED_BUNDLE, Workspace


def searched_manifest(model: str | os.PathLike[str], family: str | None, workspace: Workspace) -> Manifest:
    """The manifest with the settings that the search chose for `model`, which must be of `family` if that is given."""
    # A refitted model's own settings hold the epochs of its refit; the tested Bundle has the searched ones.
    folder = locate(model, workspace).folder
    manifest = Manifest.read(tested if (tested := folder.parent / TESTED_BUNDLE).exists() else folder)
    if manifest.family.startswith(IMPORTED_PREFIX):
        raise InputError(f"{model} was imported, so it has no settings. To fine-tune, give --family hf:NAME.")
    if family not in (None, manifest.family):
        raise InputError(f"{model} is of the family {manifest.family}, not {family}; give only one of them.")
    return manifest


def inherited(experiment: Experiment, earlier: Manifest) -> Experiment:
    """Fill in the settings and data options that a one-family `experiment` leaves unset from the `earlier` model."""
    ((name, own),) = (experiment.families or {}).items()
    settings = earlier.settings
    if "preset" in own:
        from seqarena.components.families.writers.settings import PRESETS

        settings = {key: value for key, value in settings.items() if key not in PRESETS.get(str(own["preset"]), {})}
    data = _inherited_data(experiment.data, earlier, experiment.task or earlier.task)
    return experiment.model_copy(update={"families": {name: {**settings, **own}}, "data": data})


def _inherited_data(data: Data, earlier: Manifest, task: str) -> Data:
    def unset(options: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in options.items() if getattr(data, key) is None}

    options = unset(earlier.roles.model_dump())
    options |= unset(task_class(earlier.task).restore(earlier.spec).inherited_options(data.model_copy(update=options)))
    usable = usable_options(data.model_copy(update=options), task)
    return data.model_copy(update={key: getattr(usable, key) for key in options})
