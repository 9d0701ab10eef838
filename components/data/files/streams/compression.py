"""Open a file as a stream of bytes, decompressing gzip, bzip2, xz or a zip archive of one file."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from fsspec.compression import compr

from seqarena.components.base.errors import InputError

ZIP = b"PK\x03\x04"

# Compression goes by content, since a download often has no extension or the wrong one.
_SIGNATURES = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ\x00": "xz"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeDecodeError)


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield the decompressed stream, and the extension that says what it holds. A workbook is left as it is."""
    try:
        with path.open("rb") as file:
            start = file.peek(16)
            if start.startswith(ZIP) and (member := _only_member(path)):
                stream, name = compr["zip"](file, mode="rb", filename=member), member
            else:
                compression = next((name for mark, name in _SIGNATURES.items() if re.match(mark, start)), None)
                stream, name = compr[compression](file, mode="rb"), path.name
            with stream:
                yield stream, PurePath(re.sub(r"\.(gz|gzip|bz2|xz)$", "", name.lower())).suffix
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {path.name}: {reason}.") from None


def unpacked_size(path: Path, enough: int) -> int:
    """The file's size once decompressed, counted no further than just past `enough`, and without holding it."""
    with opened(path) as (stream, _):
        if stream.read(len(ZIP)) == ZIP:
            with zipfile.ZipFile(stream) as workbook:
                return sum(member.file_size for member in workbook.infolist())
        while stream.tell() <= enough and stream.read(2**20):
            pass
        return stream.tell()


def _only_member(path: Path) -> str | None:
    """The name of the one file in a zip archive, or None if the archive is a workbook."""
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if any(name == "content.xml" or name.startswith("xl/") for name in members):
        return None
    if len(members) != 1:
        raise InputError(f"{path.name} is an archive of {len(members)} files. Unpack it, and give the one to read.")
    return members[0]
