"""A registered version loaded for the gate, and the result of scoring two versions on the same data."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from seqarena.components.base.errors import GateError
from seqarena.components.base.redaction import redact
from seqarena.components.core.bundle import Bundle
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.experiment.project import EXPERIMENT
from seqarena.pipelines.experiment.tables import read_table
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.store import find_version
from seqarena.runtime.workspace import BUNDLE, RESULT, Workspace


@dataclass(frozen=True)
class LoadedVersion:
    """A registered version with its Bundle loaded."""

    workspace: Workspace
    label: str
    folder: Path
    bundle: Bundle

    @classmethod
    def load(cls, workspace: Workspace, name: str, number: int) -> Self:
        label, folder = f"{name}/{number}", workspace.version(name, number)
        with as_gate_error(f"{label} cannot be loaded"):
            find_version(workspace, name, None, number)
            return cls(workspace, label, folder, ModelLocation(name, number, folder / BUNDLE).load())

    @cached_property
    def _result(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / RESULT).read_bytes()))

    @property
    def metric(self) -> str | None:
        """The metric that picked the winner of its run, or None for an imported version."""
        return self._result.get("metric")

    @property
    def streamed(self) -> dict[str, Any]:
        """Its run's record of the streamed rows that it trained on beyond its prepared parts; empty if none."""
        return self._result.get("streamed") or {}

    @property
    def max_latency_ms(self) -> float | None:
        if not (file := self.folder / EXPERIMENT).exists():
            return None
        with (
            as_gate_error(f"The latency limit of {self.label} is unknown"),
            lineage.recorded(file) as experiment,
        ):
            return Search(max_latency=(experiment.get("search") or {}).get("max_latency")).max_latency_ms

    def part(self, output: str) -> pd.DataFrame:
        """A prepared part of its data. Raises `InputError` if that is not on record, or is gone."""
        with tempfile.TemporaryDirectory() as scratch:
            return read_table(lineage.restore(self.workspace, self.folder, output, Path(scratch) / "part.parquet"))


@dataclass(frozen=True)
class VersionComparison:
    """The metrics of two versions on data that neither saw."""

    challenger: dict[str, float]
    champion: dict[str, float]
    source: str
    unit: str
    used: int
    dropped: int
    """How many `unit`s of `source` were left out because either version was trained or validated on them."""
    instances: Sequence[Any]
    """The challenger's instances, for measuring its latency."""
    notes: list[str] = field(default_factory=list)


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


def too_little(shortfalls: Sequence[str]) -> GateError:
    return GateError(
        f"There is too little data that neither version saw. {' '.join(shortfalls)} Give new data with --data."
    )
