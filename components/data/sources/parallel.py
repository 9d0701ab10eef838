"""Recognise parallel text from the path that the reader is given."""

from pathlib import Path

from seqarena.components.data.sources.source import SIDES, Parallel, parse_source


def parallel_files(path: Path) -> list[Path]:
    """The two files behind `path`, if it is a pair of paths or the copy of a `Parallel`; else none."""
    if isinstance(source := parse_source(str(path)), Parallel):
        return [Path(side.location) for side in source.pair]
    if "," in path.name and path.is_dir() and {member.name for member in path.iterdir()} == {*SIDES}:
        files = [file for side in SIDES for file in (path / side).glob("*")]
        return files if [file.parent.name for file in files] == [*SIDES] else []
    return []
