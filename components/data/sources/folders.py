"""List and copy data on this machine: a folder, a glob or a file. Links are followed."""

import glob
import os
import shutil
import stat
from collections import deque
from pathlib import Path

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.data.tables.limits import check_size


def files_in(folder: Path) -> list[Path]:
    """The files under `folder` in a fixed order, without those that systems and editors hide there.

    A linked folder counts like any other. One that can be reached in two ways is listed once, under its own name if
    that lies within `folder`. A link back to `folder`, or to a folder above it, is passed over.
    """
    root, found, seen = Path(os.path.realpath(folder)), [], set[Path]()
    waiting = deque([folder] if folder.is_dir() else [])
    while waiting:
        parent = waiting.popleft()
        if (real := parent.resolve()) in seen or real in root.parents:
            continue
        seen.add(real)
        try:
            with os.scandir(parent) as entries:
                members = sorted((entry for entry in entries if _is_visible(entry.name)), key=lambda entry: entry.name)
            for entry in members:
                if entry.is_dir():
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(Path(entry))  # links come last
                elif entry.is_file():
                    found.append(Path(entry))
                elif entry.is_symlink() and not Path(entry).exists():
                    raise InputError(f"{entry.path} is a link to something that does not exist. Mend or remove it.")
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or parent}: {error.strerror}.") from None
    return sorted(found)


def has_linked_folders(folder: Path) -> bool:
    """Whether some of its files lie behind a link to a folder, where a tool that follows no links misses them."""
    parents = {parent for file in files_in(folder) for parent in file.relative_to(folder).parents[:-1]}
    return any((folder / parent).is_symlink() for parent in parents)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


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
        if path.is_file() and _is_visible(path.name):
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
