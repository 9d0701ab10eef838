"""Store a large file once: in DVC's cache under its hash, with a read-only hard link wherever the workspace has it.

Writing into such a file would change every model that has it, and root is not stopped by its mode. So a writer
replaces it, and nothing here trusts a stored file that it has not read.
"""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from seqarena.runtime.workspace import RESULT, Workspace

LARGE = 2**20
SCRATCH = ".linking-"
_READ_ONLY = 0o444  # the mode of DVC's own objects
_BLOCK = 2**20
_LINKED_FROM = ("experiments", "mlflow", "models", "snapshots")

_latest: dict[tuple[Workspace, int], Path] = {}
"""The object that was last looked up for a file of each size. Comparing with it is much quicker than hashing."""


def share(workspace: Workspace, path: Path, *, add: bool = True) -> None:
    """Make each large file at or under `path` a link to the cache. Where no link can be made, it stays a copy.

    Args:
        workspace: The workspace, which must have written these files itself and be done with them.
        path: A file or a folder. A file that has a second name already is left alone.
        add: Whether a file that the cache lacks is added to it, and so stays until `gc` frees it.
    """
    for file in [path, *path.rglob("*")]:
        with suppress(OSError):
            status = file.lstat()
            is_copy = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
            if is_copy and status.st_size >= LARGE and file.name != RESULT:  # servers lock a version by its result
                _share(workspace, file, status.st_size, add=add)


def copy_linked(source: str, target: str) -> None:
    """For `shutil.copytree`: link a file that is shared already, and copy any other."""
    with suppress(OSError):
        if Path(source).stat().st_nlink > 1:
            Path(target).hardlink_to(source)
            return
    shutil.copy2(source, target)


def discard_damaged(workspace: Workspace, hashes: Iterable[str], since: float = 0) -> bool:
    """Set aside those of the cache's objects that no longer have their hash, and return whether there were any.

    DVC trusts every read-only object. Only those that have changed `since` that time are read.
    """
    found = False
    for md5 in hashes:
        stored = _object(workspace, md5)
        with suppress(FileNotFoundError):
            if stored.stat().st_ctime >= since and _md5(stored) != md5.removesuffix(".dir"):
                stored.replace(_damaged(stored))
                found = True
    return found


def _share(workspace: Workspace, file: Path, size: int, *, add: bool) -> None:
    workspace.cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.cache, prefix=SCRATCH) as scratch:
        own, other = Path(scratch, "own"), Path(scratch, "other")
        own.hardlink_to(file)  # first, so that nothing is read where there are no links
        if (likely := _latest.get((workspace, size))) and _link_if_equal(file, likely, other):
            return
        stored = _latest[workspace, size] = _object(workspace, _md5(file))
        with workspace.lock("links"):
            if _link_if_equal(file, stored, other) or not add:
                return
            with suppress(FileNotFoundError):
                stored.replace(_damaged(stored))
            stored.parent.mkdir(parents=True, exist_ok=True)
            own.chmod(_READ_ONLY)
            own.replace(stored)
            if _damaged(stored).exists():
                _mend(workspace, stored, own)


def _mend(workspace: Workspace, stored: Path, draft: Path) -> None:
    """Replace every link to the damaged object that `stored` has succeeded."""
    damaged = _damaged(stored).stat()
    for file in (file for name in _LINKED_FROM for file in (workspace.root / name).rglob("*")):
        with suppress(FileNotFoundError):
            if os.path.samestat(file.lstat(), damaged):
                draft.unlink(missing_ok=True)
                draft.hardlink_to(stored)
                draft.replace(file)
    _damaged(stored).unlink()


def _link_if_equal(file: Path, stored: Path, draft: Path) -> bool:
    """Replace `file` at once by a link to `stored`, if that exists and has the same bytes."""
    draft.unlink(missing_ok=True)
    try:
        draft.hardlink_to(stored)
    except FileNotFoundError:
        return False
    with file.open("rb") as one, draft.open("rb") as other:
        while (block := one.read(_BLOCK)) == other.read(_BLOCK):
            if not block:
                draft.chmod(_READ_ONLY)
                draft.replace(file)
                return True
    return False


def _object(workspace: Workspace, md5: str) -> Path:
    return workspace.cache / "files" / "md5" / md5[:2] / md5[2:]


def _damaged(stored: Path) -> Path:
    """Where a damaged object waits for a sound copy, so that its links can then be found."""
    return stored.with_name(f"{stored.name}.damaged")


def _md5(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "md5").hexdigest()
