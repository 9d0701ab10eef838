"""Count the bytes that deleting frees. A file with several hard links is freed only with the last of them."""

import stat
from contextlib import suppress
from pathlib import Path

from seqarena.runtime.storage import Storage


class Tally:
    """Is told of each place before it is deleted, and gives the same figures if it never is."""

    def __init__(self) -> None:
        self.freed = dict.fromkeys(["trials", "cache", "scratch", "versions", "storage"], 0)
        self._linked: dict[tuple[int, int], tuple[str, int]] = {}
        """By device and inode, the kind of a file's first link that went, and the number of links that are left."""

    def count(self, kind: str, place: Storage, size: int | None = None) -> None:
        """Count the file or folder at `place`. The `size` of a file in S3 saves asking for it."""
        if not place.is_folder:
            self.freed[kind] += sum(file.size for file in place.files().values()) if size is None else size
            return
        for file in [path := Path(place.location), *path.rglob("*")]:
            with suppress(FileNotFoundError):
                if stat.S_ISREG((status := file.lstat()).st_mode):
                    first, links = self._linked.pop((status.st_dev, status.st_ino), (kind, status.st_nlink))
                    if links > 1:
                        self._linked[status.st_dev, status.st_ino] = first, links - 1
                    else:
                        self.freed[first] += status.st_size

    def has_other_links(self, file: Storage) -> bool:
        """Whether `file` has another name that was not counted as deleted."""
        with suppress(FileNotFoundError):
            if file.is_folder:
                status = Path(file.location).lstat()
                _, links = self._linked.get((status.st_dev, status.st_ino), (None, status.st_nlink))
                return links > 1
        return False
