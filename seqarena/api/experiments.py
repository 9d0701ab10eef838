"""Build an experiment from the arguments of a Python call."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.workspace import Workspace, write_atomically

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]


def build_experiment(
    data: PathLike | pd.DataFrame, options: dict[str, Any], assignments: Mapping[str, Any] | None, workspace: Workspace
) -> Experiment:
    held_out = {
        part: location(options[part], workspace) for part in ("validation", "test") if options.get(part) is not None
    }
    return Experiment.build(location(data, workspace), {**options, **held_out}, assignments)


def without_search(experiment: Experiment, command: str) -> Experiment:
    """An experiment of one family as a single trial, for a `command` that does not search."""
    ((name, own),) = (experiment.families or {}).items()
    if name == "ensemble":
        raise InputError(
            f"An ensemble combines the families of a race, so {command} cannot fit one. Use run with --families."
        )
    if searched := [key for key, value in own.items() if not isinstance(value, bool | int | float | str | None)]:
        raise InputError(f"{command} fits one configuration, but 'families.{name}.{searched[0]}' is a search. Use run.")
    search = experiment.search.model_copy(update={"trials": 1, "budget": experiment.search.budget_seconds})
    return experiment.model_copy(update={"search": search})


def location(data: PathLike | pd.DataFrame, workspace: Workspace) -> str:
    """The path or address of `data`. A DataFrame is saved in the workspace under its hash, and read like any file."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    from seqarena.pipelines.experiment.tables import frame_bytes

    content = frame_bytes(data)
    workspace.create()
    path = workspace.frame(hashlib.sha256(content).hexdigest()[:32])
    if not path.exists():
        write_atomically(path, content)
    return str(path)
