"""A registered version loaded for the gate."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from seqarena.components.base.errors import GateError
from seqarena.components.base.redaction import redact
from seqarena.pipelines.evaluating.trained_models import StoredModel
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.experiment.project import EXPERIMENT
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.store import find_version
from seqarena.runtime.workspace import BUNDLE, RESULT, Workspace


@dataclass(frozen=True)
class LoadedVersion(StoredModel):
    """A registered version with its Bundle loaded."""

    @classmethod
    def load(cls, workspace: Workspace, name: str, number: int) -> Self:
        label, folder = f"{name}/{number}", workspace.version(name, number) / BUNDLE
        with as_gate_error(f"{label} cannot be loaded"):
            find_version(workspace, name, None, number)
            return cls(label, ModelLocation(name, number, folder).load(), folder, workspace)

    def origin(self) -> tuple[Workspace, Path]:
        return self.workspace, self.folder.parent

    @property
    def metric(self) -> str | None:
        """The metric that picked the winner of its run, or None for an imported version."""
        metric: str | None = json.loads((self.folder.parent / RESULT).read_bytes()).get("metric")
        return metric

    @property
    def search(self) -> Search:
        """The settings of its run that the gate applies too. An imported version has none."""
        if not (file := self.folder.parent / EXPERIMENT).exists():
            return Search()
        with as_gate_error(f"The latency limit of {self.label} is unknown"), lineage.recorded(file) as experiment:
            recorded = experiment.get("search") or {}
            return Search.model_validate({key: recorded.get(key) for key in ("max_latency", "metric", "mode")})


@contextmanager
def as_gate_error(what: str) -> Iterator[None]:
    """Turn any exception into a `GateError`: however a stored model fails, that is a reason not to promote it."""
    try:
        yield
    except GateError:
        raise
    except Exception as error:
        cause = redact(str(error)).rstrip(".") or type(error).__name__
        raise GateError(f"{what}: {cause}.") from error
