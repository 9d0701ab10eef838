"""Which registered versions are still needed, and how one that is not is deleted."""

import contextlib
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.registry.gc.collector import UnsureError
from seqarena.pipelines.registry.gc.references import References
from seqarena.pipelines.registry.versions import MADE_IN, PYFUNC_ID
from seqarena.runtime.in_use import is_held, is_leased_elsewhere
from seqarena.runtime.promotions import aliases_of, earlier_champions
from seqarena.runtime.store import BUNDLE_KEY, INCOMPLETE, VERSION_ARTIFACT, run_of
from seqarena.runtime.workspace import Workspace


def judge(
    client: MlflowClient, workspace: Workspace, before: float, notes: list[str], *, old_versions: bool
) -> tuple[list[ModelVersion], list[ModelVersion]]:
    """Split seqarena's versions into (keep, delete). `notes` gains the reason for each old one that is kept.

    Only versions that this workspace registered can be deleted: those whose registration began before `before` and
    never finished, and with `old_versions` those that nothing needs.
    """
    every: list[ModelVersion] = []
    doomed: list[ModelVersion] = []
    old: dict[Path, ModelVersion] = {}
    for name, versions in _ours(client).items():
        every += versions
        whole = [int(version.version) for version in versions if INCOMPLETE not in version.tags]
        aliased = aliases_of(client.get_registered_model(name)).values()
        needed = {*aliased, max(whole, default=0), *earlier_champions(client, name)[:1]}
        for version in versions:
            if INCOMPLETE in version.tags:
                if version.creation_timestamp < 1000 * before and _was_made_here(workspace, version):
                    doomed.append(version)
            elif old_versions and int(version.version) not in needed:
                with contextlib.suppress(InputError):  # it was given a name in MLflow that no folder can have
                    if (folder := workspace.version(name, int(version.version))).parent.exists():
                        old[folder] = version

    # A version that stays keeps its own backbone in turn.
    while old:
        references = References(workspace, set(workspace.root.glob("models/*/[0-9]*")) - old.keys())
        reasons = {folder: _reason_to_keep(workspace, version, references) for folder, version in old.items()}
        if not any(reasons.values()):
            break
        notes += [f"{old[folder].name}/{old[folder].version} stays: {why}." for folder, why in reasons.items() if why]
        old = {folder: version for folder, version in old.items() if not reasons[folder]}
    doomed += old.values()
    going = set(map(id, doomed))
    return [version for version in every if id(version) not in going], doomed


def _reason_to_keep(workspace: Workspace, version: ModelVersion, references: References) -> str | None:
    if not _was_made_here(workspace, version):
        return "it is not known to have been registered from this workspace"
    if ((folder := folder_of(workspace, version)) and is_held(folder)) or is_leased_elsewhere(workspace, version):
        return "it is being served"
    if references.include(workspace.version(version.name, int(version.version))):
        return "an experiment, a schedule or another version names it as a backbone"
    return None


def _was_made_here(workspace: Workspace, version: ModelVersion) -> bool:
    if MADE_IN in version.tags:
        return bool(version.tags[MADE_IN] == workspace.identity())
    return workspace.owns_store and _has_run(workspace, version)  # release 0.3.0 did not record it


def _has_run(workspace: Workspace, version: ModelVersion) -> bool:
    return (workspace.artifacts / str(version.name) / str(version.run_id)).is_dir()


def folder_of(workspace: Workspace, version: ModelVersion) -> Path | None:
    """The version's folder, if this workspace has it."""
    with contextlib.suppress(InputError):  # it was given a name in MLflow that no folder can have
        if run_of(folder := workspace.version(version.name, int(version.version))) == version.run_id:
            return folder
    return None


def is_only_in_artifacts(workspace: Workspace, version: ModelVersion) -> bool:
    """Whether the workspace has the version's run among its own MLflow artifacts, but no longer its folder."""
    return _has_run(workspace, version) and not workspace.version(version.name, int(version.version)).exists()


def lock_of(client: MlflowClient, workspace: Workspace, version: ModelVersion, scratch: Path) -> Path:
    """The path of the lock file of the run that made the version. For an imported version, no file is there."""
    if folder := folder_of(workspace, version):
        return folder / lineage.LOCK
    stored, target = f"{VERSION_ARTIFACT}-{version.version}", scratch / f"{version.run_id}-{version.version}"
    if not (files := [file.path for file in client.list_artifacts(str(version.run_id), stored)]):
        raise UnsureError(f"The files of {version.name}/{version.version} cannot be seen from here")
    if f"{stored}/{lineage.LOCK}" not in files:
        return target / lineage.LOCK
    target.mkdir(exist_ok=True)
    return Path(client.download_artifacts(str(version.run_id), f"{stored}/{lineage.LOCK}", str(target)))


def delete(client: MlflowClient, workspace: Workspace, version: ModelVersion) -> None:
    """Delete the version from the registry, and then its artifacts. Its run's metrics are kept."""

    def delete_artifacts(root: str, path: str) -> None:
        # The database of a copied workspace still names the original's files.
        if not root.startswith("file:") or root.startswith(f"{workspace.artifacts.as_uri()}/"):
            get_artifact_repository(root, client.tracking_uri).delete_artifacts(path)

    client.delete_model_version(version.name, version.version)
    delete_artifacts(client.get_run(str(version.run_id)).info.artifact_uri, f"{VERSION_ARTIFACT}-{version.version}")
    with contextlib.suppress(MlflowException):  # the user has deleted the pyfunc already
        pyfunc = client.get_logged_model(version.tags.get(PYFUNC_ID) or str(version.source).removeprefix("models:/"))
        delete_artifacts(pyfunc.artifact_location, "")
        client.delete_logged_model(pyfunc.model_id)


def _ours(client: MlflowClient) -> dict[str, list[ModelVersion]]:
    """seqarena's versions by model name. A shared server may hold other tools' models too."""
    found: dict[str, list[ModelVersion]] = {}
    token = None
    while True:
        page = client.search_model_versions(max_results=1000, page_token=token)
        for version in page:
            if BUNDLE_KEY in version.tags:
                found.setdefault(version.name, []).append(version)
        if not (token := page.token):
            return found
