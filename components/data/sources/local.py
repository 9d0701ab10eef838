"""Find and copy data on this machine: a file, a folder or a glob."""

import glob
import os
import shutil
import stat
from pathlib import Path

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.data.sources.folders import files_in, is_visible
from seqarena.components.data.tables.limits import check_size


def local_files(location: str) -> tuple[Path, list[Path]]:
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


def copy_local(location: str, folder: Path) -> Path:
    """Copy the files of `location` into `folder`, and return the copy of the file or of their folder."""
    root, files = local_files(location)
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
