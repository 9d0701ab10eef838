"""A registered version as the gate sees it, and what comes of scoring two on the same cases."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.errors import GateError
from seqarena.components.core.redaction import redact
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Search
from seqarena.pipelines.experiment.project import EXPERIMENT
from seqarena.pipelines.experiment.tables import read_table
from seqarena.runtime.models import Located
from seqarena.runtime.store import find_version
from seqarena.runtime.workspace import BUNDLE, RESULT, Workspace


@dataclass(frozen=True)
class Contender:
    """A version whose Bundle loads."""

    workspace: Workspace
    label: str
    folder: Path
    bundle: Bundle

    @classmethod
    def load(cls, workspace: Workspace, name: str, number: int) -> Self:
        label, folder = f"{name}/{number}", workspace.version(name, number)
        with refusing(f"{label} cannot be loaded"):
            find_version(workspace, name, None, number)
            return cls(workspace, label, folder, Located(name, number, folder / BUNDLE).load())

    @cached_property
    def _result(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / RESULT).read_bytes()))

    @property
    def metric(self) -> str | None:
        """That of its run. An imported version had none."""
        return self._result.get("metric")

    @property
    def streamed(self) -> dict[str, Any]:
        """What its run says of the rows that it trained on beyond its prepared parts; empty if there were none."""
        return self._result.get("streamed") or {}

    @property
    def max_latency_ms(self) -> float | None:
        if not (file := self.folder / EXPERIMENT).exists():
            return None
        with (
            refusing(f"The latency limit of {self.label} is unknown"),
            lineage.recorded(file) as experiment,
        ):
            return Search(max_latency=(experiment.get("search") or {}).get("max_latency")).max_latency_ms

    def part(self, output: str) -> pd.DataFrame:
        """A prepared part of its data. Raises `InputError` if that is not on record, or is gone."""
        with tempfile.TemporaryDirectory() as scratch:
            return read_table(lineage.restore(self.workspace, self.folder, output, Path(scratch) / "part.parquet"))


@dataclass(frozen=True)
class Contest:
    """The metrics of two versions on cases that neither saw."""

    challenger: dict[str, float]
    champion: dict[str, float]
    source: str
    unit: str
    used: int
    dropped: int
    """The `unit`s of `source` that either version was trained or chosen on."""
    instances: Sequence[Any]
    """The challenger's, for timing it."""
    notes: list[str] = field(default_factory=list)


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """A stored model can fail in any of its libraries' ways, and each is a reason not to promote."""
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
