"""Read a file's bytes, decompressing gzip, bzip2, xz or a zip archive of one file."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.limits import check_size

ZIP = b"PK\x03\x04"

_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.GzipFile,
    rb"BZh\d1AY&SY": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeDecodeError)


def load(path: Path) -> tuple[bytes, str]:
    """All of a file's decompressed bytes, within the limit on size, and the extension that says what they are."""
    described = f"{path.name}, once decompressed,"
    with _reading(path):
        check_size(path.stat().st_size, path.name)
        if opener := _opener(start := _start(path)):
            with opener(path) as stream:
                while stream.read(2**22):  # measure first, so that an oversized file costs no memory
                    check_size(stream.tell(), described)
                stream.seek(0)
                # `read` would hold it twice, in pieces and joined.
                shutil.copyfileobj(stream, whole := io.BytesIO())
            return whole.getvalue(), extension_of(path.name)
        if start.startswith(ZIP):
            return _unzip(path, described)
        return path.read_bytes(), extension_of(path.name)


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield a decompressed stream, with no size limit, and its name. An archive of several files is not unpacked."""
    with _reading(path), ExitStack() as stack:
        if opener := _opener(start := _start(path)):
            yield stack.enter_context(opener(path)), path.name
        elif start.startswith(ZIP) and len(files := _files(archive := stack.enter_context(zipfile.ZipFile(path)))) == 1:
            yield stack.enter_context(archive.open(files[0])), PurePath(files[0]).name
        else:
            yield stack.enter_context(path.open("rb")), path.name


def extension_of(name: str) -> str:
    return PurePath(re.sub(r"\.(gz|gzip|bz2|xz)$", "", name.lower())).suffix


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {path.name}: {reason}.") from None


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _opener(start: bytes) -> Callable[[Path], Any] | None:
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)


def _files(archive: zipfile.ZipFile) -> list[str]:
    return [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]


def _unzip(path: Path, described: str) -> tuple[bytes, str]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), described)
        if any(member == "content.xml" or member.startswith("xl/") for member in archive.namelist()):
            return path.read_bytes(), ".xlsx"
        if len(files := _files(archive)) != 1:
            raise InputError(f"{path.name} is an archive of {len(files)} files. Unpack it, and give the one to read.")
        return archive.read(files[0]), extension_of(files[0])
