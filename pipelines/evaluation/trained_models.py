"""Access to the data that a Bundle was trained and tested on. The Bundle itself holds none of it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import MANIFEST, Bundle
from seqarena.components.core.evaluator import Part, TrainedModel
from seqarena.components.core.task import Prepared
from seqarena.components.data.tables.dataset import Dataset
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.project import SHARDS, TEST, TRAIN, VALIDATION
from seqarena.pipelines.experiment.tables import joined, read_table
from seqarena.runtime.models import stored_history
from seqarena.runtime.workspace import BUNDLE, TESTED_BUNDLE, Workspace

_OUTPUTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}
_SHARDS_AT_ONCE = 16


@dataclass(frozen=True)
class FitModel(TrainedModel):
    """The model of a `fit` call, with its parts in memory. It is not refitted, so it is the tested one."""

    parts: Prepared

    def part(self, name: Part) -> pd.DataFrame:
        rows: pd.DataFrame = getattr(self.parts, name)
        return rows

    def history(self) -> pd.DataFrame:
        return joined(self.parts.train, self.parts.validation, self.parts.test)


@dataclass(frozen=True)
class StoredModel(TrainedModel):
    """The Bundle in `folder`, with the parts of the run that made it, as DVC keeps them."""

    folder: Path
    workspace: Workspace

    def part(self, name: Part) -> pd.DataFrame:
        with tempfile.TemporaryDirectory() as scratch:
            return read_table(lineage.restore(*self.origin(), _OUTPUTS[name], Path(scratch) / name))

    def streamed(self) -> Iterator[pd.DataFrame]:
        workspace, version = self.origin()
        if SHARDS in lineage.outputs(version / lineage.LOCK):
            with tempfile.TemporaryDirectory() as scratch:
                shards = sorted(lineage.restore(workspace, version, SHARDS, Path(scratch) / SHARDS).glob("*.parquet"))
                for start in range(0, len(shards), _SHARDS_AT_ONCE):
                    yield joined(*map(read_table, shards[start : start + _SHARDS_AT_ONCE]))

    @property
    def was_refitted(self) -> bool:
        return self.bundle.task.refits_on_all_data or f"{TESTED_BUNDLE}/{MANIFEST}" in self.bundle.manifest.companions

    def tested(self) -> Bundle:
        return Bundle.load(self.origin()[1] / TESTED_BUNDLE) if self.was_refitted else self.bundle

    def history(self) -> pd.DataFrame | None:
        place = stored_history(self.folder, self.workspace)
        return None if place is None else read_table(place)

    def was_made_from(self, data: Dataset) -> bool:
        from seqarena.pipelines.intake.datasets import data_version

        return data_version({"path": data}) == self.bundle.manifest.data_version

    def origin(self) -> tuple[Workspace, Path]:
        """The workspace and the folder of the version that the Bundle is, or is a copy of."""
        if self.folder.is_relative_to(self.workspace.root / "models") or (self.folder.parent / lineage.LOCK).exists():
            homes = (Workspace(folder) for folder in self.folder.parents)
            return next((home for home in homes if home.exists), self.workspace), self.folder.parent
        manifest = (self.folder / MANIFEST).read_bytes()
        for lock in self.workspace.root.glob(f"models/*/*/{lineage.LOCK}"):
            if (own := lock.parent / BUNDLE / MANIFEST).exists() and own.read_bytes() == manifest:
                return self.workspace, lock.parent
        raise InputError(f"No run in {self.workspace.root} made {self.label}, so its data is not on record.")
