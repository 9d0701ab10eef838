"""Where data comes from: a file, a folder, a glob, an http(s) or S3 address, a sample, or a pair of files.

The command line calls `check_source` before anything slow, so this module imports the standard library alone.
"""

import glob
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.redaction import VARIABLE, redact_address, split_address
from seqarena.components.data.sources.addresses import fill_variables, has_host, is_address
from seqarena.components.data.sources.folders import files_in, is_visible
from seqarena.components.data.sources.parallel import SIDES, sides
from seqarena.components.data.sources.samples import check_sample, write_sample
from seqarena.components.data.tables.limits import check_size, no_size_limit

SAMPLE_PREFIX = "sample:"

_SCHEMES = ("http", "https", "s3")
_EXTENSION = re.compile(r"(\.[a-zA-Z0-9]{1,8}){1,2}$")
_CHUNK = 2**20
_TIMEOUT_SECONDS = 60


def is_local(location: str) -> bool:
    """Whether `location` is a path or a glob, and so relative to some folder."""
    return not location.startswith(SAMPLE_PREFIX) and not is_address(location)


def redact_location(location: str) -> str:
    """`location` as it may be stored or shown: each address in it without its secrets."""
    return ",".join(redact_address(side) if is_address(side) else side for side in sides(location))


def check_source(location: str) -> None:
    """Refuse what can be seen to be wrong without reading the data or using the network."""
    if len(pair := sides(location)) == 2:
        for side in pair:
            check_source(side)
            if is_local(side) and _local_files(side)[0].is_dir():
                raise InputError(f"SOURCE,TARGET takes two files, and {side} is a folder.")
    elif location.startswith(SAMPLE_PREFIX):
        check_sample(location.removeprefix(SAMPLE_PREFIX))
    elif is_local(location):
        _local_files(location)
    else:
        _check_address(location, redact_address(location))


def fetch(location: str, folder: Path, sha256: str | None = None) -> Path:
    """Put a copy of the data into `folder`, and return the file or folder to read."""
    check_source(location)
    folder.mkdir(parents=True, exist_ok=True)
    if len(pair := sides(location)) == 2:
        return _fetch_pair(pair, folder, sha256)
    if location.startswith(SAMPLE_PREFIX):
        copy = write_sample(location.removeprefix(SAMPLE_PREFIX), folder)
    elif is_local(location):
        copy = _copy(location, folder)
    else:
        copy = _download(location, folder)
    if sha256 is not None:
        _verify(copy, sha256, location)
    return copy


def source_files(location: str) -> list[Path]:
    """The files on this machine that `location` stands for, whatever their size."""
    with no_size_limit(True):
        return [file for side in sides(location) if is_local(side) for file in _local_files(side)[1]]


def _fetch_pair(pair: list[str], folder: Path, sha256: str | None) -> Path:
    """Copy both files into a folder that `parallel_files` recognises. It is named after both, for messages."""
    hashes = [None, None] if sha256 is None else sha256.split(",")
    if len(hashes) != 2:
        raise InputError("For parallel text, --sha256 takes the hashes of both files, joined by a comma.")
    names = [_file_name(side).lstrip(".")[-40:] for side in pair]
    copy = folder / ",".join(names)
    for side, name, expected in zip(pair, SIDES, hashes, strict=True):
        fetch(side, copy / name, expected)
    return copy


def _file_name(location: str) -> str:
    """The last part of a path, or of an address's path, in which a variable stands as its name."""
    if not is_address(location):
        return PurePosixPath(location).name
    written = redact_address(location)
    path = re.split("[?#]", split_address(written).rest or written, maxsplit=1)[0]
    return PurePosixPath(VARIABLE.sub(r"\1", unquote(path))).name.replace("\0", "")


def _local_files(location: str) -> tuple[Path, list[Path]]:
    """The file or folder that `location` names, or the one that holds a glob's matches, and the files to read."""
    if not location:
        raise InputError("The path of the data is empty.")
    path = Path(os.path.expanduser(location))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    try:
        if path.is_dir():
            files = files_in(path)
        elif path.exists():
            files = [path]
        else:
            files = _matches(path)
            path = Path(os.path.commonpath(files))
        size = sum(map(_readable_size, files))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or location}: {error.strerror}.") from None
    if size == 0:
        raise InputError(f"{location} is empty.")
    check_size(size, location)
    return path, files


def _matches(pattern: Path) -> list[Path]:
    if not any(mark in str(pattern) for mark in "*?["):
        neighbours = sorted(path.name for path in pattern.parent.iterdir()) if pattern.parent.is_dir() else []
        hint = suggest(pattern.name, neighbours)
        raise InputError(f"The file {pattern} does not exist.{f' {hint}' if hint.endswith('?') else ''}")
    found = (Path(name).absolute() for name in glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    files: dict[Path, Path] = {}
    # Links can reach a folder twice, or loop. Keep the path that has no link, or else the shortest.
    for path in sorted(found, key=lambda path: (path.parent.is_symlink(), len(path.parts), path)):
        if path.is_file() and is_visible(path.name):
            files.setdefault(path.parent.resolve() / path.name, path)
    if files:
        return sorted(files.values())
    raise InputError(f"No file matches {pattern}.")


def _readable_size(path: Path) -> int:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not an ordinary file. Save the data to a file first.")
    path.open("rb").close()
    return status.st_size


def _copy(location: str, folder: Path) -> Path:
    root, files = _local_files(location)
    copy = folder / (Path(os.path.abspath(root)).name or "data")  # noqa: PTH100 (a link keeps its own name)
    if copy.resolve() == root.resolve():
        return copy
    if root.is_dir() and copy.is_dir() and not root.resolve().is_relative_to(copy.resolve()):
        shutil.rmtree(copy)  # files of an earlier copy would be read as data
    for file in files:
        destination = copy / file.relative_to(root)
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)  # it may be a read-only link into a cache
        shutil.copyfile(file, destination)
    return copy


def _check_address(address: str, shown: str) -> None:
    if not has_host(address, _SCHEMES):
        raise InputError(f"Cannot fetch {shown}: it is not a valid http, https or s3 address.")
    scheme, userinfo, _, _ = split_address(address)
    if scheme == "s3" and userinfo:
        raise InputError(f"{shown} cannot hold keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")


def _download(written: str, folder: Path) -> Path:
    address, shown = fill_variables(written), redact_address(written)
    _check_address(address, shown)
    name = _file_name(written)
    # A variable's value may be secret, so the copy takes only its extension, which tells the format.
    if written.partition("?")[0].endswith("}") and (extension := _EXTENSION.search(_file_name(address))):
        name += extension[0]
    name = name.encode()[-200:].decode(errors="ignore").lstrip(".")  # a file's name has at most 255 bytes
    copy = folder / (name or "download")
    copy.unlink(missing_ok=True)
    is_s3 = urlsplit(address).scheme == "s3"
    try:
        _save(_from_s3(address, shown) if is_s3 else _from_http(address, shown), copy, shown)
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    return copy


def _save(chunks: Iterable[bytes], path: Path, shown: str) -> None:
    with path.open("wb") as file:
        for chunk in chunks:
            check_size(file.tell() + len(chunk), shown)
            file.write(chunk)
        if file.tell() == 0:
            raise InputError(f"{shown} is empty.")


def _from_http(address: str, shown: str) -> Iterator[bytes]:
    from http.client import responses

    import requests
    from requests.auth import HTTPBasicAuth

    # Left to itself, requests would not send a token that has no password, and would fail on letters outside Latin-1.
    parts = urlsplit(address)
    user, password = (unquote_to_bytes(part or "") for part in (parts.username, parts.password))
    auth = HTTPBasicAuth(user, password) if user or password else None
    try:
        with requests.get(address, auth=auth, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.ok:  # the server's own words may quote the request
                status = f"{response.status_code} {responses.get(response.status_code, '')}".strip()
                raise InputError(f"Cannot download {shown}: the server said {status}.")
            if (length := response.headers.get("Content-Length", "")).isdecimal():
                check_size(int(length), shown)
            yield from response.iter_content(_CHUNK)
    except InputError:
        raise
    except (requests.RequestException, ValueError) as error:  # their messages quote the address, or a redirect's
        reasons = {
            requests.exceptions.SSLError: "its certificate is not trusted",
            requests.Timeout: f"there was no answer in {_TIMEOUT_SECONDS} seconds",
            requests.ConnectionError: "the server cannot be reached",
            requests.exceptions.ChunkedEncodingError: "the connection broke before the end",
        }
        reason = next((text for kind, text in reasons.items() if isinstance(error, kind)), type(error).__name__)
        raise InputError(f"Cannot download {shown}: {reason}.") from None


def _from_s3(address: str, shown: str) -> Iterator[bytes]:
    from pyarrow import ArrowInvalid, fs

    path = address.partition("://")[2]
    try:
        store = fs.S3FileSystem(
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
        )
        with store.open_input_file(path) as file:
            check_size(file.size(), shown)
            while chunk := file.read(16 * _CHUNK):
                yield chunk
    except FileNotFoundError:
        raise InputError(f"Cannot download {shown}: there is no such object.") from None
    except ArrowInvalid:
        raise InputError(f"{shown} is not a valid address. An object's is s3://BUCKET/KEY.") from None
    except OSError as error:
        cause = str(error).rpartition("': ")[2]  # what comes before it quotes the key and the bucket
        raise InputError(f"Cannot download {shown}. Check the AWS keys, region and endpoint: {cause}") from None


def _verify(copy: Path, expected: str, location: str) -> None:
    if copy.is_dir():
        raise InputError(f"--sha256 checks a single file, and {location} names several.")
    with copy.open("rb") as file:
        actual = hashlib.file_digest(file, "sha256").hexdigest()
    if actual != expected.strip().lower():
        raise InputError(f"The SHA-256 of {copy.name} is {actual}, but --sha256 says {expected}.")
