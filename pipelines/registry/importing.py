"""`seqarena import`: a ready Hugging Face model becomes a registered Bundle, without DVC or Ray."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.core.bundle import Manifest, write_bundle
from seqarena.components.core.catalog import IMPORTED_PREFIX, PRETRAINED_PREFIX
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.hub import snapshots
from seqarena.components.imported.learner import model_class
from seqarena.components.imported.model import ImportedModel
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.registry.versions import Registry
from seqarena.pipelines.report.summary import FORMAT_VERSION
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import BUNDLE, Workspace, check_name


def import_model(
    model: str,
    task: str,
    name: str | None,
    workspace: Workspace,
    progress: Callable[[str], None],
    prefix: str | None = None,
) -> dict[str, Any]:
    """Register `model`, a folder or NAME[@REVISION] on the Hub, to serve `task`.

    The same model twice makes one version.
    `prefix` is prepended to each text that the model rewrites.
    """
    kind, model = model_class(task), model.removeprefix(PRETRAINED_PREFIX)
    if prefix is not None and not kind.takes_prefix:
        raise InputError(f"A prefix is for a model that writes one text from another, not for the task {task}.")
    # A Bundle may move to another machine, so it records a folder's name and not its path.
    is_folder = snapshots.is_folder(model)
    origin = Path(model).expanduser().resolve().name if is_folder else model
    name = (
        _default_name(origin if is_folder else snapshots.split_revision(model)[0]) if name is None else check_name(name)
    )
    if workspace.has_store:
        Registry(workspace, open_store(workspace), name).check_name_is_ours()  # before a download
    folder = _fetch(model, kind, progress)
    imported, commit = kind.from_published(Checkpoint(model, folder), prefix), snapshots.commit_of(model, folder)
    manifest = Manifest(
        task=task,
        family=IMPORTED_PREFIX + origin,
        spec=imported.spec.model_dump(mode="json"),
        settings={"commit": commit} if commit else {},
        calibration={},
        name=name,
    )
    result = {"format_version": FORMAT_VERSION, "name": name, "task": task, "source": model, "family": manifest.family}
    result |= {"commit": commit, "parameters": imported.parameters, "notes": list(imported.notes)}

    registry = Registry(workspace, open_store(workspace), name)
    (models := workspace.version(name, 0).parent).mkdir(parents=True, exist_ok=True)
    with workspace.lock(f"import-{name}"), tempfile.TemporaryDirectory(dir=models, prefix=".importing-") as scratch:
        write_bundle(bundle := Path(scratch) / BUNDLE, manifest, imported.save)
        return _register(registry, bundle, result)


def _default_name(origin: str) -> str:
    return re.sub(r"[^\w.-]+|\.{2,}", "_", origin.rpartition("/")[2]).strip("_.-")[:100] or "model"


def _fetch(model: str, kind: type[ImportedModel[Any, Any]], progress: Callable[[str], None]) -> Path:
    try:
        if not snapshots.locate(model):
            progress(f"Downloading {model}.")
        return kind.download(model)
    except SkippedError as error:
        raise InputError(f"Cannot import '{model}', which is no folder here: {error}.") from None


def _register(registry: Registry, bundle: Path, result: dict[str, Any]) -> dict[str, Any]:
    workspace, manifest = registry.workspace, Manifest.read(bundle)
    key = fingerprint(manifest.task, manifest.spec, manifest.files, *manifest.settings.values())
    if (entry := registry.find(key)) is None:
        tags = {"family": manifest.family, "task": manifest.task}
        description = f"{result['source']}, imported for {manifest.task}."
        entry = registry.create(key, bundle, registry.new_run(tags), tags, description)
    alias = registry.alias_for(entry)
    result = result | {
        "bundle": str(workspace.version(registry.name, entry.number) / BUNDLE),
        "version": entry.number,
        "alias": alias,
        "mlflow": {"tracking_uri": workspace.shown_tracking_uri, "run_id": entry.run_id},
    }
    with registry.publishing(entry, alias, result) as draft:
        shutil.move(bundle, draft)
    return result
