"""Register a Bundle in MLflow's registry and in the workspace. Doing so twice makes one version."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils import get_results_from_paginated_fn

from seqarena.components.base.errors import InputError
from seqarena.pipelines.registry.history import FIRST_VERSION, first_version, moves_of
from seqarena.runtime.links import share
from seqarena.runtime.registry import (
    BUNDLE_KEY,
    CHALLENGER,
    CHAMPION,
    INCOMPLETE,
    KEY_FILE,
    RegisteredModel,
    artifact_path,
    holds_version,
    run_of,
)
from seqarena.runtime.store import experiment_of, suppress_code
from seqarena.runtime.workspace import RESULT, Workspace

MADE_IN = "seqarena.workspace"
"""The version tag that holds the identity of the workspace that registered it."""
PYFUNC_ID = "seqarena.model_id"
"""The version tag that holds the id of its logged model."""


def all_versions(client: MlflowClient) -> list[ModelVersion]:
    """seqarena's versions of every model, incomplete ones too. A shared server may hold other tools' models."""
    found = get_results_from_paginated_fn(
        lambda size, token: client.search_model_versions(None, size, None, token), 1000
    )
    return [version for version in found if BUNDLE_KEY in version.tags]


def local_folder(workspace: Workspace, version: ModelVersion) -> Path | None:
    """The version's folder, if this workspace has it."""
    with suppress(InputError):  # it was given a name in MLflow that no folder can have
        if run_of(folder := workspace.version(version.name, int(version.version))) == version.run_id:
            return folder
    return None


@dataclass(frozen=True)
class Version:
    """A registered version, and the run that made it."""

    number: int
    run_id: str
    whole: bool = False


class Registry(RegisteredModel):
    """Adds versions to the model `name`."""

    def check_name_is_ours(self) -> None:
        """Refuse a name that another tool registered: its users would get our versions, and lose their aliases."""
        try:
            tags = self.entry().tags
        except InputError:
            return
        if any(key.startswith("seqarena.") for key in tags):
            return
        # Release 0.3.0 tagged only versions and runs, and the versions may have been deleted since.
        if versions := self.client.search_model_versions(f"name = '{self.name}'"):
            ours = any(BUNDLE_KEY in version.tags for version in versions)
        else:
            experiment = self.client.get_experiment_by_name(self.name)
            trials = "tags.family LIKE '%' and attributes.status = 'FINISHED'"
            ours = bool(experiment and self.client.search_runs([experiment.experiment_id], trials, max_results=1))
        if not ours:
            raise InputError(
                f"Another tool has registered the model '{self.name}' in the MLflow store at "
                f"{self.workspace.shown_tracking_uri}. Give another --name."
            )

    def find(self, key: str) -> Version | None:
        found = self.client.search_model_versions(f"name = '{self.name}' and tags.`{BUNDLE_KEY}` = '{key}'")
        return Version(int(found[0].version), str(found[0].run_id), INCOMPLETE not in found[0].tags) if found else None

    def has(self, number: int, run_id: str) -> bool:
        """Whether the version `number` is registered, is that run's, and has its folder in the workspace."""
        version = self.versions().get(number)
        if version is None or version.run_id != run_id:
            return False
        with self.workspace.lock(f"version-{self.name}-{number}"):
            return holds_version(self.workspace.version(self.name, number), version)

    def new_run(self, tags: dict[str, str]) -> str:
        """Create a run in the model's experiment for a version that no search made, and return its id."""
        with self.workspace.lock("store"):
            experiment_id = experiment_of(self.client, self.workspace, self.name)
        return str(self.client.create_run(experiment_id, tags=tags, run_name=self.name).info.run_id)

    def create(self, key: str, bundle: Path, run_id: str, tags: Mapping[str, str], description: str) -> Version:
        """A new version, which `find` will know by `key`. It counts as absent until it is published."""
        from seqarena.components.core.bundle import Bundle  # slow to import, and an unchanged run needs neither
        from seqarena.runtime import pyfunc

        self.check_name_is_ours()
        Bundle.load(bundle)  # what cannot be loaded must not be registered
        logged = pyfunc.log(self.client, bundle, run_id)
        self._share_artifacts(logged.artifact_location)
        with suppress_code("RESOURCE_ALREADY_EXISTS"):
            self.client.create_registered_model(self.name, {FIRST_VERSION: "0"})
        own = {BUNDLE_KEY: key, INCOMPLETE: "true", MADE_IN: self.workspace.identity(), PYFUNC_ID: logged.model_id}
        # By its location: MLflow would look a models:/ address up in the caller's global store, and not in ours.
        created = self.client.create_model_version(
            self.name, logged.artifact_location, run_id, own | dict(tags), None, description, model_id=logged.model_id
        )
        return Version(int(created.version), run_id)

    def alias_for(self, entry: Version) -> str | None:
        """A name's first version is its champion. Later ones are challengers, even if there is no champion."""
        whole, aliases, first = self.versions(), self.aliases(), first_version(self)
        is_first = entry.number == first if first else whole.keys() <= {entry.number}
        if aliases.get(CHAMPION) == entry.number or (CHAMPION not in aliases and is_first and not moves_of(self)):
            return CHAMPION
        # Running again on unchanged data must not bring back a version that was rolled back.
        withdrawn = entry.whole and aliases.get(CHALLENGER) != entry.number
        return None if withdrawn and entry.number == max(whole) else CHALLENGER

    @contextmanager
    def publishing(self, entry: Version, alias: str | None, result: Mapping[str, Any]) -> Iterator[Path]:
        """Yield an empty folder to fill, then publish it with `result` to the workspace and store, and set `alias`."""
        folder = self.workspace.version(self.name, entry.number)
        try:
            version = self.client.get_model_version(self.name, str(entry.number))
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".registering-") as scratch:
                (draft := Path(scratch) / "draft").mkdir()
                yield draft
                (draft / RESULT).write_text(json.dumps(result, indent=1), encoding="utf-8")
                (draft / KEY_FILE).write_bytes(version.tags[BUNDLE_KEY].encode())
                share(self.workspace, draft)
                if not entry.whole:
                    self._upload(entry, draft)
                with self.workspace.lock(f"version-{self.name}-{entry.number}"):
                    if not holds_version(folder, version):
                        draft.rename(folder)
        except Exception:
            if not entry.whole:
                with suppress(MlflowException):  # a full disk may refuse this too; the tag then keeps it hidden
                    self.client.delete_model_version(self.name, str(entry.number))
            raise
        if not entry.whole:
            self.client.delete_model_version_tag(self.name, str(entry.number), INCOMPLETE)
        # The alias moves last, so it never points at an incomplete version.
        if alias:
            self._set_alias(entry, alias)
        self.client.set_terminated(entry.run_id)

    def _upload(self, entry: Version, folder: Path) -> None:
        place, root = artifact_path(entry.number), self.client.get_run(entry.run_id).info.artifact_uri
        if self.client.list_artifacts(entry.run_id, place):  # left by an earlier version of this number and this run
            get_artifact_repository(root, self.client.tracking_uri).delete_artifacts(place)
        self.client.log_artifacts(entry.run_id, str(folder), place)
        self._share_artifacts(f"{root}/{place}")

    def _share_artifacts(self, uri: str) -> None:
        if folder := self.workspace.artifact_folder(uri):
            share(self.workspace, folder)

    def _set_alias(self, entry: Version, alias: str) -> None:
        # While the files were uploaded, another version may have become champion. Only the gate replaces it.
        if (champion := self.aliases().get(CHAMPION)) not in (None, entry.number):
            alias = CHALLENGER
        if champion != entry.number:
            self.client.set_registered_model_alias(self.name, alias, str(entry.number))
        if alias == CHAMPION and not first_version(self):
            self.client.set_registered_model_tag(self.name, FIRST_VERSION, str(entry.number))
