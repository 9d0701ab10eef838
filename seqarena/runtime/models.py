"""Resolve a model reference, such as `NAME@alias`, to its Bundle on disk."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import MANIFEST, Bundle, Manifest, digest, require_unchanged, verify
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import BUNDLE, HISTORY, TESTED_BUNDLE, Workspace

if TYPE_CHECKING:
    import pandas as pd

_REFERENCE = re.compile(r"(?P<name>\w[\w.-]*)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+))?")


@dataclass(frozen=True)
class ModelLocation:
    """A Bundle's folder, and the name and version that it is served under. An unregistered folder has no version."""

    name: str
    version: int | None
    folder: Path

    def load(self, device: str = "cpu", *, deferred: bool = False) -> Bundle:
        """Load the Bundle. For a registered version, also verify the files that are stored beside it."""
        bundle = Bundle.load(self.folder, device, deferred=deferred)
        if self.version is not None:
            verify_companions(self.folder.parent, bundle.manifest)
        return bundle.with_history(partial(_history_beside, self.folder, bundle.manifest))

    def verified(self) -> Self:
        """Run the integrity checks of `load`, without loading the model."""
        manifest = verify(self.folder)
        if self.version is not None:
            verify_companions(self.folder.parent, manifest)
        return self


def parse_reference(model: str) -> tuple[str, str | int | None]:
    """The name in `NAME`, `NAME@alias` or `NAME/3`, and the alias or the number if one is given."""
    if not (found := _REFERENCE.fullmatch(model)):
        raise InputError(f"'{model}' is neither a Bundle folder nor a model: give NAME, NAME@alias or NAME/VERSION.")
    return found["name"], int(found["number"]) if found["number"] else found["alias"]


def is_folder(model: str | os.PathLike[str]) -> bool:
    """Whether `model` names a folder, and not a registered model."""
    path = Path(model).expanduser()
    return (path / MANIFEST).exists() or (path.is_dir() and not _REFERENCE.fullmatch(str(model)))


def locate(model: str | os.PathLike[str], workspace: Workspace) -> ModelLocation:
    """Find a Bundle folder, `NAME` (the champion), `NAME@alias` or `NAME/3`."""
    if is_folder(model):
        path = Path(model).expanduser()
        return ModelLocation(Manifest.read(path).name or path.resolve().name, None, path.resolve())
    name, which = parse_reference(str(model))
    apply_defaults()
    from seqarena.runtime.registry import CHAMPION, RegisteredModel  # MLflow takes seconds to import

    # A number is looked up too: its folder may be left from another store, or from a version that was deleted.
    folder = RegisteredModel.open(workspace, name).fetch(CHAMPION if which is None else which)
    return ModelLocation(name, int(folder.name), folder / BUNDLE)


def record_companions(version: Path) -> None:
    """Record the hashes of the history and the tested Bundle, both in the folder `version`, in its manifest."""
    companions = {name: found for name in (HISTORY, f"{TESTED_BUNDLE}/{MANIFEST}") if (found := digest(version / name))}
    Manifest.read(version / BUNDLE).model_copy(update={"companions": companions}).write(version / BUNDLE)


def verify_companions(version: Path, manifest: Manifest) -> None:
    """Refuse a version's folder if its history or its tested Bundle are not those that `manifest` was saved with."""
    for name, recorded in manifest.companions.items():
        require_unchanged(f"The version in {version}", name, recorded, digest(version / name))
    if (version / TESTED_BUNDLE).exists():
        verify(version / TESTED_BUNDLE)


def _history_beside(bundle: Path, manifest: Manifest) -> "pd.DataFrame | None":
    """The history in the folder of the version that the Bundle belongs to, if it belongs to one."""
    place, recorded = bundle.parent / HISTORY, manifest.companions.get(HISTORY)
    if not place.exists():
        return None
    if recorded:
        require_unchanged(f"The version in {bundle.parent}", HISTORY, recorded, digest(place))
    import pandas as pd

    return pd.read_parquet(place, read_dictionary=["id"])


def stored_history(bundle: Path, workspace: Workspace) -> Path | None:
    """The table that `Task.history` stored: beside its Bundle, or else in the workspace."""
    manifest = Manifest.read(bundle)
    places = [bundle.parent / HISTORY, *([workspace.snapshot(manifest.data_version)] if manifest.data_version else [])]
    present, recorded = [place for place in places if place.exists()], manifest.companions.get(HISTORY)
    found = next((place for place in present if recorded in (None, digest(place))), None)
    if present and not found:
        raise InputError(f"{present[0]} is damaged, or holds other data than the Bundle {bundle} was trained on.")
    return found
