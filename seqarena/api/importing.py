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
    """Register a Hugging Face model, by its name or folder, to serve `task` as it is.

    `prefix` stands before each text to translate or summarize. Returns what `seqarena import --json` prints.
    """
    apply_defaults()
    from seqarena.pipelines.registry import (
        importing,  # MLflow and Transformers read those defaults as they are imported
    )

    return importing.import_model(os.fspath(model), task, name, Workspace.at(workspace), progress(quiet), prefix)
