"""List the files of a folder, following links."""

import os
from collections import deque
from pathlib import Path

from seqarena.components.base.errors import InputError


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
                members = sorted((entry for entry in entries if is_visible(entry.name)), key=lambda entry: entry.name)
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


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")
