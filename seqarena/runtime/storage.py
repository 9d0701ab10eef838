"""Shared storage that every node can reach: an S3 prefix or a folder, through fsspec. Writes are atomic."""

import contextlib
import os
import tarfile
import tempfile
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact_address
from seqarena.components.base.s3 import s3_filesystem
from seqarena.runtime.files import replacing

VARIABLE = "SEQARENA_STORAGE"
_S3 = "s3://"
_s3 = cache(s3_filesystem)


class FileInfo(NamedTuple):
    size: int
    modified: float


@dataclass(frozen=True)
class Storage:
    """A file or a prefix. It holds only the location, so each node uses its own credentials and endpoint."""

    location: str

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.location.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def is_folder(self) -> bool:
        return not self.location.startswith(_S3)

    def for_arrow(self) -> tuple[Any, str]:
        """The PyArrow filesystem and the path in it, which is how Ray Tune and Ray Train take their storage."""
        from pyarrow import fs

        if self.is_folder:
            return fs.LocalFileSystem(), self.location
        return fs.PyFileSystem(fs.FSSpecHandler(_s3())), self.location.removeprefix(_S3)

    def check(self) -> None:
        """Refuse storage that cannot be written to."""
        if self.is_folder and "://" in self.location:
            raise InputError(f"--storage takes s3://BUCKET/PREFIX or a folder, not {self.location}.")
        probe = self / f".probe-{uuid.uuid4().hex}"
        try:
            probe.write(b"")
            probe.delete()
        except Exception as error:  # botocore's errors share no base with OSError
            cure = "" if self.is_folder else " Check that the bucket exists, and the AWS keys, region and endpoint."
            raise InputError(f"Cannot write to the storage {self.location}: {str(error).rstrip('.')}.{cure}") from None

    def put(self, file: Path) -> None:
        with self._replacing() as draft:
            self._filesystem().put_file(str(file), draft)

    def get(self, file: Path) -> bool:
        """Download this file to `file`, and return whether it exists."""
        try:
            self._filesystem().get_file(self.location, str(file))
        except FileNotFoundError:
            return False
        return True

    def write(self, content: bytes) -> None:
        with self._replacing() as draft:
            self._filesystem().pipe_file(draft, content)

    def read(self) -> bytes | None:
        try:
            return bytes(self._filesystem().cat_file(self.location))
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return bool(self._filesystem().exists(self.location))

    def put_folder(self, folder: Path) -> None:
        """Store the folder as one archive, since only a single object can be written atomically."""
        with tempfile.NamedTemporaryFile() as file:
            with tarfile.open(file.name, "w") as archive:
                archive.add(folder, arcname=".")
            self.put(Path(file.name))

    def get_folder(self, folder: Path) -> bool:
        """Unpack this archive into `folder`, and return whether it exists."""
        try:
            file = self._filesystem().open(self.location)
        except FileNotFoundError:
            return False
        with file, tarfile.open(fileobj=file) as archive:
            archive.extractall(folder, filter="data")
        return True

    def files(self) -> dict[str, FileInfo]:
        """The size and modification time of every file under this prefix, by relative name."""
        prefix = f"{Path(self.location).absolute() if self.is_folder else self.location.removeprefix(_S3).rstrip('/')}/"
        return {
            path.removeprefix(prefix): FileInfo(
                found["size"], found["mtime"] if self.is_folder else found["LastModified"].timestamp()
            )
            for path, found in self._filesystem().find(prefix, detail=True).items()
            if path.startswith(prefix) and not found.get("islink")
        }

    def delete(self) -> None:
        """Remove the file, or everything under the prefix."""
        with contextlib.suppress(FileNotFoundError):
            self._filesystem().rm(self.location, recursive=True)

    def _filesystem(self) -> Any:
        """The fsspec filesystem, which sees what other nodes have written up to now."""
        if not self.is_folder:
            return _s3()
        from fsspec.implementations.local import LocalFileSystem

        # For up to a minute, an NFS client remembers that a name was absent, or which file it was. Opening a folder
        # makes it ask the server whether the folder has changed, and if so, forget that.
        for folder in reversed(Path(self.location).parents):
            with contextlib.suppress(OSError):
                os.scandir(folder).close()
        return LocalFileSystem()

    def _replacing(self) -> contextlib.AbstractContextManager[Path | str]:
        """Yield where to write so that this file is replaced at once. An S3 object always is."""
        return replacing(Path(self.location)) if self.is_folder else contextlib.nullcontext(self.location)


def configured(location: str | None) -> Storage | None:
    """The storage at `location`, else at SEQARENA_STORAGE, if either is given."""
    if not (location := location or os.environ.get(VARIABLE)):
        return None
    if "://" in location and (shown := redact_address(location)) != location:
        raise InputError(f"The storage {shown} cannot hold keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    return Storage(location.rstrip("/") if "://" in location else str(Path(location).expanduser().absolute()))
