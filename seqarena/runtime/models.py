"""Resolve a model reference, such as `NAME@alias`, to its Bundle on disk."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import MANIFEST, Bundle, Manifest, digest, require_unchanged, verify
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import BUNDLE, HISTORY, TESTED_BUNDLE, Workspace

_REFERENCE = re.compile(r"(?P<name>\w[\w.-]*)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+))?")


@dataclass(frozen=True)
class ModelLocation:
    """A Bundle's folder, and the name and version that it is served under. An unregistered folder has no version."""

    name: str
    version: int | None
    folder: Path

    def load(self, device: str = "cpu") -> Bundle:
        """Load the Bundle. For a registered version, also verify the files that are stored beside it."""
        bundle = Bundle.load(self.folder, device)
        if self.version is not None:
            verify_companions(self.folder.parent, bundle.manifest)
        return bundle

    def verify(self) -> None:
        """Run the integrity checks of `load`, without loading the model."""
        manifest = verify(self.folder)
        if self.version is not None:
            verify_companions(self.folder.parent, manifest)


def locate(model: str | os.PathLike[str], workspace: Workspace) -> ModelLocation:
    """Find a Bundle folder, `NAME` (the champion), `NAME@alias` or `NAME/3`."""
    path = Path(model).expanduser()
    reference = _REFERENCE.fullmatch(str(model))
    if (path / MANIFEST).exists() or (path.is_dir() and not reference):
        return ModelLocation(Manifest.read(path).name or path.resolve().name, None, path.resolve())
    if not reference:
        raise InputError(f"'{model}' is neither a Bundle folder nor a model: give NAME, NAME@alias or NAME/VERSION.")
    apply_defaults()
    from seqarena.runtime.store import find_version  # MLflow takes seconds to import

    # A number is looked up too: its folder may be left from another store, or from a version that was deleted.
    name, number = reference["name"], int(reference["number"]) if reference["number"] else None
    number = find_version(workspace, name, reference["alias"], number)
    return ModelLocation(name, number, workspace.version(name, number) / BUNDLE)


def record_companions(version: Path) -> None:
    """Record the hashes of a forecaster's series and tested Bundle, both in the folder `version`, in its manifest."""
    companions = {name: digest(version / name) for name in (HISTORY, f"{TESTED_BUNDLE}/{MANIFEST}")}
    Manifest.read(version / BUNDLE).model_copy(update={"companions": companions}).write(version / BUNDLE)


def verify_companions(version: Path, manifest: Manifest) -> None:
    """Refuse a version's folder if its series or its tested Bundle are not those that `manifest` was saved with."""
    for name, recorded in manifest.companions.items():
        require_unchanged(f"The version in {version}", name, recorded, digest(version / name))
    if (version / TESTED_BUNDLE).exists():
        verify(version / TESTED_BUNDLE)


def stored_history(bundle: Path, workspace: Workspace) -> Path | None:
    """The file of the series that a forecaster was trained on: beside its Bundle, or else in the workspace."""
    manifest = Manifest.read(bundle)
    places = [bundle.parent / HISTORY, *([workspace.snapshot(manifest.data_version)] if manifest.data_version else [])]
    present, recorded = [place for place in places if place.exists()], manifest.companions.get(HISTORY)
    found = next((place for place in present if recorded in (None, digest(place))), None)
    if present and not found:
        raise InputError(f"{present[0]} is damaged, or holds other series than the Bundle {bundle} was trained on.")
    return found
