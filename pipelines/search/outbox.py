"""Where a worker leaves a trial for the driver, with which it may share no disk."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path

from seqarena.components.base.errors import StageError
from seqarena.components.training.context import Checkpointing
from seqarena.pipelines.search.records import TRIAL_FILE, Trial, TrialSpec
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import DISK_FULL

ARCHIVE = ".tar"
CHECKPOINT = ".pt"


@dataclass(frozen=True)
class Outbox:
    place: Storage
    """The stem of its files' names."""

    @property
    def archive(self) -> Storage:
        """The trial's folder, once it has ended."""
        return Storage(self.place.location + ARCHIVE)

    def checkpoint(self, order: TrialSpec) -> Storage:
        """Its training, until then. A resumed search may give the same number to other settings."""
        key = hashlib.sha256(repr((order.family, sorted(order.settings.items()), order.seed)).encode()).hexdigest()
        return Storage(f"{self.place.location}-{key[:16]}{CHECKPOINT}")

    def checkpointing(self, order: TrialSpec, seconds: float) -> Checkpointing:
        file = self.checkpoint(order)

        def put(path: Path) -> None:
            try:
                file.put(path)
            except Exception as error:  # a moment's outage of the storage must not cost a family its place
                if DISK_FULL in str(error):
                    raise
                print(f"{order.label} goes on without its checkpoint: {error}", file=sys.stderr)

        return Checkpointing(seconds, put, file.get)

    def unpack(self, folder: Path) -> Trial:
        if not self.archive.get_folder(folder):
            raise StageError(
                f"a worker finished its trial, but {self.archive.location} is not there. "
                "Nodes that share no disk need --storage s3://BUCKET/PREFIX"
            )
        return Trial.model_validate_json((folder / TRIAL_FILE).read_bytes())
