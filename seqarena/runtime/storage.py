"""Shared storage that every node can reach: an S3 prefix or a folder. Writes are atomic."""

import contextlib
import os
import shutil
import stat
import tarfile
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact_address

VARIABLE = "SEQARENA_STORAGE"
_S3 = "s3://"


class Stored(NamedTuple):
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
        if self.is_folder:
            with self._replacing() as draft:
                shutil.copyfile(file, draft)
        else:
            _s3().put_file(str(file), self.location)

    def get(self, file: Path) -> bool:
        """Download this file to `file`, and return whether it exists."""
        try:
            if self.is_folder:
                shutil.copyfile(self.location, file)
            else:
                _s3().get_file(self.location, str(file))
        except FileNotFoundError:
            return False
        return True

    def write(self, content: bytes) -> None:
        with self._replacing() as draft:
            draft.write_bytes(content)

    def read(self) -> bytes | None:
        with tempfile.TemporaryDirectory() as scratch:
            return file.read_bytes() if self.get(file := Path(scratch) / "file") else None

    def exists(self) -> bool:
        return Path(self.location).exists() if self.is_folder else bool(_s3().exists(self.location))

    def put_folder(self, folder: Path) -> None:
        """Store the folder as one archive, since only a single object can be written atomically."""
        with self._replacing() as draft, tarfile.open(draft, "w") as archive:
            archive.add(folder, arcname=".")

    def get_folder(self, folder: Path) -> bool:
        """Unpack this archive into `folder`, and return whether it exists."""
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(self.location) if self.is_folder else Path(scratch) / "archive"
            if not (file.exists() if self.is_folder else self.get(file)):
                return False
            with tarfile.open(file) as archive:
                archive.extractall(folder, filter="data")
        return True

    def files(self) -> dict[str, Stored]:
        """The size and modification time of every file under this prefix, by relative name."""
        if not self.is_folder:
            prefix = self.location.removeprefix(_S3).rstrip("/") + "/"
            found = _s3().find(prefix, detail=True).items()
            return {key.removeprefix(prefix): Stored(of["size"], of["LastModified"].timestamp()) for key, of in found}
        listed = {}
        for file in Path(self.location).rglob("*"):
            with contextlib.suppress(FileNotFoundError):  # a temporary file that has just been renamed
                if stat.S_ISREG((status := file.lstat()).st_mode):
                    listed[file.relative_to(self.location).as_posix()] = Stored(status.st_size, status.st_mtime)
        return listed

    def delete(self) -> None:
        """Remove the file, or everything under the prefix."""
        with contextlib.suppress(FileNotFoundError):
            if not self.is_folder:
                _s3().rm(self.location, recursive=True)
            elif (path := Path(self.location)).is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    @contextlib.contextmanager
    def _replacing(self) -> Iterator[Path]:
        """Yield a temporary path to write, which then replaces this file."""
        if not self.is_folder:
            with tempfile.NamedTemporaryFile() as file:
                yield Path(file.name)
                self.put(Path(file.name))
            return
        path = Path(self.location)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def configured(location: str | None) -> Storage | None:
    """The storage at `location`, else at SEQARENA_STORAGE, if either is given."""
    if not (location := location or os.environ.get(VARIABLE)):
        return None
    if "://" in location and (shown := redact_address(location)) != location:
        raise InputError(f"The storage {shown} cannot hold keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    return Storage(location.rstrip("/") if "://" in location else str(Path(location).expanduser().absolute()))


@cache
def _s3() -> Any:
    import s3fs

    return s3fs.S3FileSystem(use_listings_cache=False)
