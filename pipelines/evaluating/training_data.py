"""Access to the data that a Bundle was trained and tested on. The Bundle itself holds none of it."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import MANIFEST, Bundle
from seqarena.components.core.task import Prepared
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.project import SHARDS, TEST, TRAIN, VALIDATION
from seqarena.pipelines.experiment.tables import joined, read_table
from seqarena.runtime.workspace import BUNDLE, TESTED_BUNDLE, Workspace

_SHARDS_AT_ONCE = 16


class TrainingData(ABC):
    """The parts of a model's data. Each method raises `InputError` if they are not on record, or are gone."""

    @abstractmethod
    def seen(self) -> Iterator[pd.DataFrame]:
        """The training and validation rows of the tested model, a table at a time."""

    @abstractmethod
    def test(self) -> pd.DataFrame:
        """The test part, which may be empty."""

    @abstractmethod
    def tested(self, shipped: Bundle) -> Bundle:
        """The Bundle that was scored on the test part, and so has not seen it."""

    def rows(self) -> pd.DataFrame | None:
        """All the parts as one table, if they are in memory."""
        return None


@dataclass(frozen=True)
class FitData(TrainingData):
    """The in-memory parts of a `fit` call. It does not refit, so the shipped Bundle is the tested one."""

    parts: Prepared

    def seen(self) -> Iterator[pd.DataFrame]:
        yield joined(self.parts.train, self.parts.validation)

    def test(self) -> pd.DataFrame:
        return self.parts.test

    def tested(self, shipped: Bundle) -> Bundle:
        return shipped

    def rows(self) -> pd.DataFrame:
        return joined(self.parts.train, self.parts.validation, self.parts.test)


@dataclass(frozen=True)
class RunData(TrainingData):
    """The parts of the run that made the Bundle in the folder `bundle`, as DVC keeps them."""

    workspace: Workspace
    bundle: Path

    def seen(self) -> Iterator[pd.DataFrame]:
        workspace, version = self._version()
        with tempfile.TemporaryDirectory() as scratch:

            def restored(output: str) -> Path:
                return lineage.restore(workspace, version, output, Path(scratch) / Path(output).name)

            yield joined(read_table(restored(TRAIN)), read_table(restored(VALIDATION)))
            if SHARDS in lineage.outputs(version / lineage.LOCK):
                shards = sorted(restored(SHARDS).glob("*.parquet"))
                for start in range(0, len(shards), _SHARDS_AT_ONCE):
                    yield joined(*map(read_table, shards[start : start + _SHARDS_AT_ONCE]))

    def test(self) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as scratch:
            return read_table(lineage.restore(*self._version(), TEST, Path(scratch) / "test"))

    def tested(self, shipped: Bundle) -> Bundle:
        return Bundle.load(self._version()[1] / TESTED_BUNDLE)

    def _version(self) -> tuple[Workspace, Path]:
        """The workspace and the folder of the version that the Bundle is, or is a copy of."""
        if (self.bundle.parent / lineage.LOCK).exists():
            homes = (Workspace(folder) for folder in self.bundle.parents)
            return next((home for home in homes if home.exists), self.workspace), self.bundle.parent
        manifest = (self.bundle / MANIFEST).read_bytes()
        for lock in self.workspace.root.glob(f"models/*/*/{lineage.LOCK}"):
            if (own := lock.parent / BUNDLE / MANIFEST).exists() and own.read_bytes() == manifest:
                return self.workspace, lock.parent
        raise InputError(f"No run in {self.workspace.root} made this model, so its training data is not on record.")
