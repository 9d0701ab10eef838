"""`SOURCE,TARGET`: two files whose lines pair up. Like `locations`, this imports no third-party library."""

import os
import re
from pathlib import Path

from seqarena.components.base.redaction import VARIABLE

SIDES = ("source", "target")
"""The folders that keep the copies apart, since the two files may have one name."""

_ADDRESS = re.compile(rf"(?i:https?|s3)://|{VARIABLE.pattern}")


def sides(location: str, base: Path = Path()) -> list[str]:
    """The two halves of parallel text, or else `location` alone. Relative paths start from `base`.

    A comma may as well be part of a name, so it divides only where a file or an address lies beside it.
    """
    if "," not in location or os.path.exists(_path(location, base)):  # noqa: PTH110 (Path raises for a long name)
        return [location]
    cuts = [[location[: comma.start()], location[comma.end() :].lstrip()] for comma in re.finditer(",", location)]
    found = [sum(_is_source(side, base) for side in cut) if all(cut) else 0 for cut in cuts]
    # With one of two files missing it is still a pair, so that the error names the right one.
    needed = 2 if _ADDRESS.match(location) or any(mark in location for mark in "*?[") else 1
    return cuts[found.index(max(found))] if max(found) >= needed else [location]


def parallel_files(source: Path) -> list[Path]:
    """The two files behind `source`, if it is a pair of paths or the copy that `fetch` made of a pair; else none."""
    if len(halves := sides(str(source))) == 2:
        return [_path(half, Path()) for half in halves]
    if "," in source.name and source.is_dir() and {path.name for path in source.iterdir()} == {*SIDES}:
        files = [file for side in SIDES for file in (source / side).glob("*")]
        return files if [file.parent.name for file in files] == [*SIDES] else []
    return []


def _is_source(side: str, base: Path) -> bool:
    return bool(_ADDRESS.match(side)) or os.path.isfile(_path(side, base))  # noqa: PTH113


def _path(location: str, base: Path) -> Path:
    return base / os.path.expanduser(location)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
