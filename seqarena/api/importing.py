"""Registering a model that was trained elsewhere."""

import os
from typing import Any

from seqarena.api.experiments import PathLike
from seqarena.api.runs import progress
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace


def import_model(
    model: PathLike,
    *,
    task: str,
    name: str | None = None,
    prefix: str | None = None,
    workspace: PathLike | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Register the Hugging Face `model`, a name on the Hub or a folder, to serve `task` without training it.

    It is registered in `workspace` as `name`, which is by default made from the model's own name. `prefix` is put
    before each text to translate or summarize. Progress goes to standard error unless `quiet`. Returns the document
    that `seqarena import --json` prints.
    """
    apply_defaults()
    from seqarena.pipelines.registry import (
        importing,  # MLflow and Transformers read those defaults as they are imported
    )

    return importing.import_model(os.fspath(model), task, name, Workspace.at(workspace), progress(quiet), prefix)
