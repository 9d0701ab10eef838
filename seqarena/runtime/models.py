"""From what a user calls a model to its Bundle on disk."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from seqarena.components.bundle import MANIFEST, Manifest
from seqarena.components.errors import InputError
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import BUNDLE, Workspace

_REFERENCE = re.compile(r"(?P<name>\w[\w.-]*)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+))?")


@dataclass(frozen=True)
class Located:
    """A Bundle's folder, and the name and version under which it answers. A bare folder has no version."""

    name: str
    version: int | None
    folder: Path


def locate(model: str | os.PathLike[str], workspace: Workspace) -> Located:
    """Find a Bundle folder, `NAME` (the champion), `NAME@alias` or `NAME/3`."""
    path = Path(model).expanduser()
    reference = _REFERENCE.fullmatch(str(model))
    if (path / MANIFEST).exists() or (path.is_dir() and not reference):
        return Located(Manifest.read(path).name or path.resolve().name, None, path.resolve())
    if not reference:
        raise InputError(f"'{model}' is neither a Bundle folder nor a model: give NAME, NAME@alias or NAME/VERSION.")
    name, number = reference["name"], int(reference["number"]) if reference["number"] else None
    if number is None or not workspace.version(name, number).exists():
        apply_defaults()
        from seqarena.runtime.store import find_version  # MLflow takes seconds to import

        number = find_version(workspace, name, reference["alias"], number)
    return Located(name, number, workspace.version(name, number) / BUNDLE)
