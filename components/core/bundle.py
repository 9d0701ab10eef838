"""A fitted model as a folder that can be moved anywhere, and the one `predict` that everything calls."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.base.versioned import read_versioned
from seqarena.components.core import catalog
from seqarena.components.core.row_requests import Identified, bare, from_row, with_id
from seqarena.components.core.task import Calibration, Model, Prediction, Task
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.decoding.generation import Generation

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
PROFILE = "profile.json"
_MODEL = "model"
_MOST_FILLED = 10_000_000  # or a few kilobytes of request could take gigabytes
_SINCE_VERSION_2 = {"training_text", "profile", "companions", "checksum"}


class Manifest(Settings):
    """Everything about a Bundle but its weights."""

    format_version: int = FORMAT_VERSION
    task: str
    family: str
    spec: dict[str, Any]
    settings: dict[str, Any]
    """Every setting, defaults too, so that a later change of a default cannot alter a stored model."""
    calibration: Calibration
    name: str | None = None
    data_version: str | None = None
    roles: Roles = Roles()
    training_text: str | None = None
    """Says what training text the model stores verbatim. Format 1 does not record this."""
    files: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The SHA-256 of each of the model's files."""
    profile: str | None = None
    """The SHA-256 of the drift profile, if there is one."""
    companions: dict[str, str] = {}  # noqa: RUF012
    """The SHA-256 of each file that a registered version keeps beside its Bundle, such as a forecaster's series."""
    checksum: str | None = None
    """The SHA-256 of the rest of this manifest. Format 1 has none."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        if (document := read_versioned(folder / MANIFEST, FORMAT_VERSION, f"The Bundle {folder}")) is None:
            raise InputError(f"{folder} is not a Bundle: it has no {MANIFEST}.")
        is_format_1 = document["format_version"] == 1 and _SINCE_VERSION_2.isdisjoint(document)
        if not is_format_1 and document.get("checksum") != _checksum(document):
            raise InputError(f"The Bundle {folder} is damaged: {MANIFEST} has changed.")
        return cls.parse(document, where=MANIFEST)

    def write(self, folder: Path) -> None:
        """Write in the newest format, with the hash of the profile that `folder` holds."""
        manifest = self.model_copy(update={"format_version": FORMAT_VERSION, "profile": digest(folder / PROFILE)})
        manifest = manifest.model_copy(update={"checksum": _checksum(json.loads(manifest.model_dump_json()))})
        (folder / MANIFEST).unlink(missing_ok=True)  # a large one is read-only, and may be shared
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def _no_history() -> None:
    return None


@dataclass(frozen=True)
class Bundle:
    """A model with its task and manifest: everything needed to turn a request into predictions."""

    manifest: Manifest
    task: Task[Any, Any, Any]
    model: Model[Any, Any]
    history: Callable[[], Any] = field(default=_no_history, compare=False)
    """Gives the stored history that requests may refer to, or None. A Bundle's own folder holds none."""

    @classmethod
    def load(cls, folder: Path, device: str = "cpu", *, deferred: bool = False) -> Self:
        """The Bundle in `folder`, with its networks on `device`, such as `cuda` or `cuda:1`.

        A `deferred` one is only for predicting. Its files are checked now, and its model is loaded on first use.
        """
        manifest = verify(folder)
        try:
            task = catalog.task_class(manifest.task).restore(manifest.spec)
        except ValidationError as error:
            key = ".".join(map(str, ["spec", *error.errors()[0]["loc"]]))
            raise InputError(
                f"The Bundle {folder} is damaged, or needs a newer seqarena: '{key}' in its {MANIFEST} is not valid."
            ) from None
        load_model = partial(_load_model, folder, manifest, task, device)
        model = _DeferredModel(load_model) if deferred else load_model()
        return cls(manifest.model_copy(update={"roles": task.reading(manifest.roles)}), task, model)

    def with_history(self, read: Callable[[], "pd.DataFrame | None"]) -> Self:
        """A copy whose requests may refer to the table that `read` gives. It is read once, when first needed."""
        task = self.task
        return replace(self, history=cache(lambda: None if (table := read()) is None else task.read_history(table)))

    def save(self, folder: Path) -> None:
        """Write to a new `folder`, which appears whole or not at all."""
        write_bundle(folder, self.manifest, self.model.save)

    def without_missing(self, instances: Iterable[object]) -> list[object]:
        """Apply the reader's --missing to instances that were not read from a file."""
        return [self.task.without_missing(instance, self.manifest.roles) for instance in instances]

    def parse(
        self,
        instances: Sequence[object],
        parameters: Mapping[str, Any] | None = None,
        token_limit: int | None = None,
        *,
        extend: bool = False,
    ) -> list[Any]:
        """`check` the instances of one request, and `resolve` them unless all of them were parsed already."""
        checked = self.check(instances, parameters, token_limit=token_limit)
        if all(isinstance(instance, self.task.Request.parsed) for instance in instances):
            return self.task.group(checked)
        return self.resolve(checked, extend=extend)

    def resolve(self, checked: Sequence[Any], *, extend: bool = False) -> list[Any]:
        """Complete the `checked` instances of one request from the history, and mark them as belonging together."""
        return self.task.group(self.task.resolve(checked, self.history, extend=extend))

    def check(
        self,
        instances: Sequence[object],
        parameters: Mapping[str, Any] | None = None,
        start: int = 0,
        token_limit: int | None = None,
    ) -> list[Any]:
        """Check `instances` and bind `parameters` to them. An error names the first bad one, counting from `start`.

        With a `token_limit`, the model writes no more than that for any of them.
        """
        usual = self.task.Parameters
        model = usual.limited(token_limit) if token_limit else usual
        options = model.parse(parameters or {}, where="parameters") if parameters or model is not usual else None
        parsed, ids, filled = [], [], 0
        for index, instance in enumerate(self.task.Request.set_aside(instances, self.task.spec), start):
            try:
                own, row_id = from_row(instance, self.task.layout, self.manifest.roles)
                parsed.append(self.task.parse(own))
                ids.append(row_id)
            except InputError as error:
                raise InputError(f"{self.task.Request.locate(instance, index)}: {error}") from None
            if (filled := filled + self.task.Request.filled(instance, parsed[-1])) > _MOST_FILLED:
                raise InputError(f"The instances have gaps of over {_MOST_FILLED:,} values in all. Send fewer at once.")
        bound = parsed if options is None else [self.task.bind(instance, options) for instance in parsed]
        return [one if row_id is None else Identified(one, row_id) for one, row_id in zip(bound, ids, strict=True)]

    def predict(
        self, instances: Sequence[object], parameters: Mapping[str, Any] | None = None, *, extend: bool = False
    ) -> list[Prediction]:
        """One prediction for each instance, in order. With `extend`, those of the instances that they imply follow."""
        if not (parsed := self.parse(instances, parameters, extend=extend)):
            return []
        predictions = self.task.predict(self.model, [*map(bare, parsed)], self.manifest.calibration)
        return list(map(with_id, parsed, predictions))

    def stream(self, instance: object, parameters: Mapping[str, Any] | None = None) -> Generator[str, None, None]:
        """The text that `predict` would give, in pieces. Each is computed when it is asked for, on any thread."""
        generation = self.generation(instance, parameters)
        return self.model.generation_batch().pieces(generation)

    def generation(self, instance: object, parameters: Mapping[str, Any] | None = None) -> Generation:
        """The text that `predict` would give, not yet begun. The model's `generation_batch` writes it."""
        if not self.task.streams:
            able = " or ".join(name for name in catalog.TASKS if catalog.task_class(name).streams)
            raise InputError(f"Only the task {able} streams, and this model's task is {self.task.name}.")
        return self.model.generation(bare(self.parse([instance], parameters)[0]))


class _DeferredModel(Model[Any, Any]):
    """Loads on first use, so that a network and PyTorch take no memory while a large file is read and checked."""

    def __init__(self, load: Callable[[], Model[Any, Any]]) -> None:
        self._loaded = cache(load)

    def predict(self, instances: Sequence[Any]) -> list[Any]:
        return self._loaded().predict(instances)

    def save(self, folder: Path) -> None:
        self._loaded().save(folder)


def _load_model(folder: Path, manifest: Manifest, task: Task[Any, Any, Any], device: str) -> Model[Any, Any]:
    try:
        learner = catalog.learner(task, manifest.family)
    except catalog.UnknownFamilyError:
        raise InputError(
            f"The Bundle {folder} needs the family '{manifest.family}', which is not installed. Install the "
            "package that adds it, or upgrade seqarena."
        ) from None
    model = learner.load(folder / _MODEL, learner.Config.parse(manifest.settings))
    if device != "cpu":
        model.move(device)
    return model


def write_bundle(folder: Path, manifest: Manifest, write_model: Callable[[Path], None]) -> None:
    """Make a new Bundle, whole or not at all. `write_model` fills the empty folder that it is given."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".saving-") as scratch:
        draft = Path(scratch) / "bundle"
        (draft / _MODEL).mkdir(parents=True)
        write_model(draft / _MODEL)
        manifest.model_copy(update={"files": _digests(draft / _MODEL), "companions": {}}).write(draft)
        draft.rename(folder)


def verify(folder: Path) -> Manifest:
    """Check that a Bundle's files are unchanged since they were saved, and return its manifest."""
    manifest = Manifest.read(folder)
    found = _digests(folder / _MODEL)
    # A loader may pick up a file that was added. It never reads a hidden one, which file managers leave.
    added = [name for name in found if name not in manifest.files and not Path(name).name.startswith(".")]
    for name in [*manifest.files, *added]:
        require_unchanged(f"The Bundle {folder}", f"{_MODEL}/{name}", manifest.files.get(name), found.get(name))
    # Deleting the profile is how drift is turned off.
    if manifest.checksum and (profile := digest(folder / PROFILE)):
        require_unchanged(f"The Bundle {folder}", PROFILE, manifest.profile, profile)
    return manifest


def require_unchanged(owner: str, name: str, recorded: str | None, found: str | None) -> None:
    """Compare the hashes of the file `name`, where None means no such file. `owner` begins the message."""
    if found != recorded:
        fault = "is missing" if found is None else "was added" if recorded is None else "has changed"
        raise InputError(f"{owner} is damaged: {name} {fault}.")


def copy_bundle(source: Path, target: Path, **changes: Any) -> None:
    """Copy a saved Bundle, with `changes` to its manifest, without loading its model."""
    shutil.copytree(source, target)
    Manifest.read(source).model_copy(update=changes).write(target)


def digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is none."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digests(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): own for path in sorted(folder.rglob("*")) if (own := digest(path))}


def _checksum(document: Mapping[str, Any]) -> str:
    """Hash the values and not the bytes, so that other line endings or indentation do not count as damage."""
    return hashlib.sha256(json.dumps({k: v for k, v in document.items() if k != "checksum"}).encode()).hexdigest()
