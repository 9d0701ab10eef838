"""`seqarena models`: what the registry holds, read without fetching a Bundle."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from seqarena.components.base.errors import InputError
from seqarena.runtime.promotions import aliases_of, first_version, moves_of, rollback_targets
from seqarena.runtime.store import CHAMPION, VERSION_ARTIFACT, complete_versions, open_model, open_store
from seqarena.runtime.workspace import RESULT, Workspace, check_name


def list_models(workspace: Workspace, name: str | None) -> list[dict[str, Any]]:
    if name is not None:
        client, model = open_model(workspace, name)
        return [_described(workspace, client, model, complete_versions(client, name))]
    if not workspace.has_store:
        return []
    client = open_store(workspace)
    return [_described(workspace, client, model, versions) for model, versions in _ours(client)]


def _ours(client: MlflowClient) -> Iterator[tuple[RegisteredModel, dict[int, ModelVersion]]]:
    """seqarena's models with their versions. A shared server also holds the models of other tools."""
    page = client.search_registered_models()
    while True:
        for model in page:
            try:
                versions = complete_versions(client, check_name(model.name))
            except InputError:
                continue
            if any(key.startswith("seqarena.") for version in versions.values() for key in version.tags):
                yield client.get_registered_model(model.name), versions
        if not page.token:
            return
        page = client.search_registered_models(page_token=page.token)


def _described(
    workspace: Workspace, client: MlflowClient, model: RegisteredModel, versions: dict[int, ModelVersion]
) -> dict[str, Any]:
    aliases, moves, rows = aliases_of(model), [*moves_of(model).values()], []
    for number, version in versions.items():
        result = _result(workspace, client, version)
        winner = result.get("winner", {})
        created = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)
        rows.append(
            {
                "version": number,
                "aliases": sorted(alias for alias in aliases if aliases[alias] == number),
                "family": version.tags.get("family"),
                **{key: result.get(key) for key in ("task", "metric", "verdict")},
                **{part: winner.get(part) for part in ("validation", "test")},
                "data_version": version.tags.get("data_version"),
                "created": created.isoformat(timespec="seconds"),
                "run_id": version.run_id,
            }
        )
    return {
        "name": model.name,
        "aliases": aliases,
        "versions": rows,
        "history": [move.model_dump(exclude={"format_version"}) for move in moves],
        "earlier_champions": rollback_targets(moves, aliases.get(CHAMPION), versions, first_version(model)),
    }


def _result(workspace: Workspace, client: MlflowClient, version: ModelVersion) -> dict[str, Any]:
    """The version's result document. Its run's metrics would not do: an extended search overwrites them."""
    with suppress(OSError, ValueError, KeyError):
        here: dict[str, Any] = json.loads((workspace.version(version.name, int(version.version)) / RESULT).read_bytes())
        if here["mlflow"]["run_id"] == version.run_id:
            return here
    with suppress(MlflowException, OSError, ValueError), tempfile.TemporaryDirectory() as scratch:
        stored = client.download_artifacts(
            str(version.run_id), f"{VERSION_ARTIFACT}-{version.version}/{RESULT}", scratch
        )
        return dict(json.loads(Path(stored).read_bytes()))
    return {}  # one version whose files are gone must not hide the others
