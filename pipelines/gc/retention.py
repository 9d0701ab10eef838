"""Which registered versions are no longer needed, and how one is deleted. Only this workspace's own ever are."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from seqarena.components.core.catalog import PRETRAINED_PREFIX
from seqarena.pipelines.experiment.lineage import EXPERIMENT
from seqarena.pipelines.registry.history import earlier_champions
from seqarena.pipelines.registry.versions import MADE_IN, PYFUNC_ID, local_folder
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.in_use import is_held, is_leased_elsewhere
from seqarena.runtime.registry import INCOMPLETE, RegisteredModel, artifact_path
from seqarena.runtime.workspace import BUNDLE, NAME, Workspace

_BACKBONE = re.compile(rf"{PRETRAINED_PREFIX}([^\s\"',:{{}}\[\]]+)")


def abandoned(workspace: Workspace, versions: list[ModelVersion], before: float) -> list[ModelVersion]:
    """Those of `versions` whose registration began `before` that time and never finished."""
    begun = [
        version for version in versions if INCOMPLETE in version.tags and version.creation_timestamp < 1000 * before
    ]
    return [version for version in begun if _was_made_here(workspace, version)]


def obsolete(
    client: MlflowClient, workspace: Workspace, versions: list[ModelVersion], notes: list[str]
) -> list[ModelVersion]:
    """Those of `versions` that nothing needs. `notes` gains the reason for each other old one that is kept."""
    old: dict[Path, ModelVersion] = {}
    for name in filter(NAME.fullmatch, dict.fromkeys(version.name for version in versions)):
        model = RegisteredModel(workspace, client, name)
        whole = {int(one.version): one for one in versions if one.name == name and INCOMPLETE not in one.tags}
        needed = {*model.aliases().values(), max(whole, default=0), *earlier_champions(model, model.versions())[:1]}
        if workspace.version(name, 0).parent.exists():
            old |= {workspace.version(name, number): whole[number] for number in whole if number not in needed}

    # A version that stays keeps its own backbone in turn, since `reproduce` needs it.
    while old:
        settings = list(_settings(workspace, set(workspace.root.glob("models/*/[0-9]*")) - old.keys()))
        reasons = {folder: _reason_to_keep(workspace, version, settings) for folder, version in old.items()}
        if not any(reasons.values()):
            break
        notes += [f"{old[folder].name}/{old[folder].version} stays: {why}." for folder, why in reasons.items() if why]
        old = {folder: version for folder, version in old.items() if not reasons[folder]}
    return list(old.values())


def has_run(workspace: Workspace, version: ModelVersion) -> bool:
    """Whether the version's run is among the workspace's own MLflow artifacts."""
    return (workspace.artifacts / str(version.name) / str(version.run_id)).is_dir()


def artifact_folders(client: MlflowClient, workspace: Workspace, version: ModelVersion) -> list[Path]:
    """The folders of the workspace's own MLflow artifacts that `delete` removes."""
    uris = [f"{client.get_run(str(version.run_id)).info.artifact_uri}/{artifact_path(version.version)}"]
    with suppress(MlflowException):  # the user has deleted the pyfunc already
        uris.append(_pyfunc(client, version).artifact_location)
    return [folder for uri in uris if (folder := workspace.artifact_folder(uri))]


def delete(client: MlflowClient, workspace: Workspace, version: ModelVersion) -> None:
    """Delete the version from the registry, and then its artifacts. Its run's metrics are kept."""

    def delete_artifacts(root: str, path: str) -> None:
        if not root.startswith("file:") or workspace.artifact_folder(root):
            get_artifact_repository(root, client.tracking_uri).delete_artifacts(path)

    client.delete_model_version(version.name, version.version)
    delete_artifacts(client.get_run(str(version.run_id)).info.artifact_uri, artifact_path(version.version))
    with suppress(MlflowException):  # the user has deleted the pyfunc already
        pyfunc = _pyfunc(client, version)
        delete_artifacts(pyfunc.artifact_location, "")
        client.delete_logged_model(pyfunc.model_id)


def _pyfunc(client: MlflowClient, version: ModelVersion) -> LoggedModel:
    return client.get_logged_model(version.tags.get(PYFUNC_ID) or str(version.source).removeprefix("models:/"))


def _was_made_here(workspace: Workspace, version: ModelVersion) -> bool:
    if MADE_IN in version.tags:
        return bool(version.tags[MADE_IN] == workspace.identity())
    return workspace.owns_store and has_run(workspace, version)  # release 0.3.0 did not record it


def _reason_to_keep(workspace: Workspace, version: ModelVersion, settings: list[tuple[str, Path]]) -> str | None:
    if not _was_made_here(workspace, version):
        return "it is not known to have been registered from this workspace"
    if ((folder := local_folder(workspace, version)) and is_held(folder)) or is_leased_elsewhere(workspace, version):
        return "it is being served"
    # Settings are searched as text, since they may name a backbone in many ways: relative, through a link, mistyped.
    home, spelt = workspace.version(version.name, int(version.version)), f"/{version.name}/{version.version}/{BUNDLE}"
    named = [(base / Path(path).expanduser()).resolve() for text, base in settings for path in _BACKBONE.findall(text)]
    if any(spelt in text for text, _ in settings) or any(path.is_relative_to(home) for path in named):
        return "an experiment, a schedule or another version names it as a backbone"
    return None


def _settings(workspace: Workspace, versions: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """The settings of each experiment, schedule and of `versions`, with the folder where its relative paths start."""
    files = [*workspace.root.glob(f"experiments/*/{EXPERIMENT}"), *(folder / EXPERIMENT for folder in versions)]
    store = Store(workspace)
    for schedule in map(store.get, store.names()):
        yield "\n".join(schedule.flags), Path(schedule.directory)
        files.append(Path(schedule.directory) / Path(schedule.experiment).expanduser())
    for file in files:
        if file.suffix.lower() in (".yaml", ".yml") and file.exists():
            yield file.read_text(encoding="utf-8", errors="replace"), file.parent
