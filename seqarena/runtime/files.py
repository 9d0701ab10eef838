"""Replacing a file atomically."""

import errno
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block succeeds.

    A reader, or a crash, finds the old file or the new one and never a partial one. A link is followed, and a file
    that is replaced keeps its permissions and, where the system allows, its owner and group.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        before = target.stat()
    except FileNotFoundError:
        before = None
    if before and not stat.S_ISREG(before.st_mode):
        raise OSError(errno.EINVAL, "It is not an ordinary file", str(path))
    # The folder is private, so the draft cannot be read before it has its permissions.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as scratch:
        yield (draft := Path(scratch) / "draft")
        if before:
            for owner in (before.st_uid, -1):
                with suppress(PermissionError):
                    os.chown(draft, owner, before.st_gid)
            draft.chmod(stat.S_IMODE(before.st_mode))
        draft.replace(target)
