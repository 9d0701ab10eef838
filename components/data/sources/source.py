"""What DATA names: a file, a folder, a glob, an http(s) or S3 address, a sample, or a pair of files.

The command line checks a source before anything slow, so this package imports the standard library alone.
"""

import hashlib
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import VARIABLE, redact_address
from seqarena.components.data.sources import downloads, folders, samples
from seqarena.components.data.sources.addresses import is_address
from seqarena.components.data.tables.limits import no_size_limit

_SIDES = ("source", "target")  # the folders for the copies of a pair, whose two files may have one name
_SAMPLE = "sample:"
_ADDRESS = re.compile(rf"(?i:https?|s3)://|{VARIABLE.pattern}")


@dataclass(frozen=True, repr=False)
class Source(ABC):
    """Where data is. `parse_source` makes one."""

    location: str
    """As it was written, with any `${NAME}` unexpanded."""

    @property
    def sides(self) -> tuple["Source", ...]:
        """The two halves of parallel text, or else this source alone."""
        return (self,)

    @property
    def redacted(self) -> str:
        """The location as it may be stored or shown, without secrets."""
        return self.location

    @property
    def name(self) -> str:
        return PurePosixPath(self.location).name

    def local_files(self) -> list[Path]:
        """The files on this machine that it stands for, whatever their size."""
        return []

    @abstractmethod
    def check(self) -> None:
        """Refuse what can be seen to be wrong without reading the data or using the network."""

    def fetch(self, folder: Path, sha256: str | None = None) -> Path:
        """Put a copy into `folder`, check it against `sha256` if that is given, and return the path to read."""
        self.check()
        folder.mkdir(parents=True, exist_ok=True)
        return self._copy(folder, sha256)

    @contextmanager
    def readable(self) -> Iterator[Path]:
        """Yield a path to read, which is a temporary copy unless the data can be read where it lies."""
        with tempfile.TemporaryDirectory() as scratch:
            yield self.fetch(Path(scratch))

    @abstractmethod
    def _copy(self, folder: Path, sha256: str | None) -> Path: ...

    def _verified(self, copy: Path, sha256: str | None) -> Path:
        if sha256 is None:
            return copy
        if copy.is_dir():
            raise InputError(f"--sha256 checks a single file, and {self.redacted} names several.")
        with copy.open("rb") as file:
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if actual != sha256.strip().lower():
            raise InputError(f"The SHA-256 of {copy.name} is {actual}, but --sha256 says {sha256}.")
        return copy


class Local(Source):
    """A file, a folder or a glob on this machine."""

    def local_files(self) -> list[Path]:
        with no_size_limit():
            return folders.local_files(self.location)[1]

    def check(self) -> None:
        folders.local_files(self.location)

    @contextmanager
    def readable(self) -> Iterator[Path]:
        if self.local_files() and os.path.exists(path := _path(self.location, Path())):  # noqa: PTH110 (long names)
            yield path
        else:
            with super().readable() as matches:
                yield matches

    def _copy(self, folder: Path, sha256: str | None) -> Path:
        return self._verified(folders.copy_local(self.location, folder), sha256)


class Sample(Source):
    """`sample:NAME`."""

    @property
    def name(self) -> str:
        return self.location.removeprefix(_SAMPLE)

    def check(self) -> None:
        samples.check_sample(self.name)

    def _copy(self, folder: Path, sha256: str | None) -> Path:
        return self._verified(samples.write_sample(self.name, folder), sha256)


class Address(Source):
    """A file to download."""

    @property
    def redacted(self) -> str:
        return redact_address(self.location)

    @property
    def name(self) -> str:
        return downloads.file_name(self.location)

    def check(self) -> None:
        downloads.check_address(self.location, self.redacted)

    def _copy(self, folder: Path, sha256: str | None) -> Path:
        return self._verified(downloads.download(self.location, folder), sha256)


@dataclass(frozen=True, repr=False)
class Parallel(Source):
    """`SOURCE,TARGET`: two files whose lines pair up."""

    pair: tuple[Source, Source]

    @property
    def sides(self) -> tuple[Source, ...]:
        return self.pair

    @property
    def redacted(self) -> str:
        return ",".join(side.redacted for side in self.pair)

    def local_files(self) -> list[Path]:
        return [file for side in self.pair for file in side.local_files()]

    def check(self) -> None:
        for side in self.pair:
            side.check()
            if isinstance(side, Local) and folders.local_files(side.location)[0].is_dir():
                raise InputError(f"SOURCE,TARGET takes two files, and {side.location} is a folder.")

    def _copy(self, folder: Path, sha256: str | None) -> Path:
        """Copy both files into a folder that `parallel_files` recognises. It is named after both, for messages."""
        hashes = [None, None] if sha256 is None else sha256.split(",")
        if len(hashes) != 2:
            raise InputError("For parallel text, --sha256 takes the hashes of both files, joined by a comma.")
        copy = folder / ",".join(side.name.lstrip(".")[-40:] for side in self.pair)
        for side, name, expected in zip(self.pair, _SIDES, hashes, strict=True):
            side.fetch(copy / name, expected)
        return copy


def parse_source(location: str, base: Path = Path()) -> Source:
    """The source that `location` names.

    A comma may as well be part of a name, so it divides a pair only where a file or an address lies beside it.

    Args:
        location: DATA, as the user wrote it.
        base: The folder in which to look for the files beside a comma.
    """
    if "," not in location or os.path.exists(_path(location, base)):  # noqa: PTH110 (Path raises for a long name)
        return _single(location)
    cuts = [[location[: comma.start()], location[comma.end() :].lstrip()] for comma in re.finditer(",", location)]
    found = [sum(_is_file(side, base) for side in cut) if all(cut) else 0 for cut in cuts]
    # With one of two files missing it is still a pair, so that the error names the right one.
    if max(found) < (2 if _ADDRESS.match(location) or any(mark in location for mark in "*?[") else 1):
        return _single(location)
    first, second = cuts[found.index(max(found))]
    return Parallel(location, (_single(first), _single(second)))


def is_local(location: str) -> bool:
    """Whether `location`, which is no pair, is a path or a glob, and so relative to some folder."""
    return isinstance(_single(location), Local)


def _single(location: str) -> Source:
    if location.startswith(_SAMPLE):
        return Sample(location)
    return Address(location) if is_address(location) else Local(location)


def _is_file(side: str, base: Path) -> bool:
    return bool(_ADDRESS.match(side)) or os.path.isfile(_path(side, base))  # noqa: PTH113


def _path(location: str, base: Path) -> Path:
    return base / os.path.expanduser(location)  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def parallel_files(path: Path) -> list[Path]:
    """The two files behind `path`, if it is a pair of paths or the copy of a `Parallel`; else none."""
    if isinstance(source := parse_source(str(path)), Parallel):
        return [Path(side.location) for side in source.pair]
    if "," in path.name and path.is_dir() and {member.name for member in path.iterdir()} == {*_SIDES}:
        files = [file for side in _SIDES for file in (path / side).glob("*")]
        return files if [file.parent.name for file in files] == [*_SIDES] else []
    return []
