"""`seqarena models`: what the registry holds, read without fetching a Bundle."""

import json
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mlflow.entities.model_registry import ModelVersion

from seqarena.pipelines.registry.history import earlier_champions, moves_of
from seqarena.pipelines.registry.versions import all_versions, local_folder
from seqarena.runtime.registry import INCOMPLETE, RegisteredModel, download
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import NAME, RESULT, Workspace


def list_models(workspace: Workspace, name: str | None) -> list[dict[str, Any]]:
    """Describe the model `name`, or every model of ours."""
    if name is not None:
        return [_describe_model(RegisteredModel.open(workspace, name))]
    if not workspace.has_store:
        return []
    client = open_store(workspace)
    names = {version.name for version in all_versions(client) if INCOMPLETE not in version.tags}
    return [_describe_model(RegisteredModel(workspace, client, name)) for name in sorted(filter(NAME.fullmatch, names))]


def _describe_model(model: RegisteredModel) -> dict[str, Any]:
    aliases, versions = model.aliases(), model.versions()
    return {
        "name": model.name,
        "aliases": aliases,
        "versions": [_describe_version(version, aliases, _result(model, version)) for version in versions.values()],
        "history": [move.model_dump(exclude={"format_version"}) for move in moves_of(model).values()],
        "earlier_champions": earlier_champions(model, versions),
    }


def _describe_version(version: ModelVersion, aliases: dict[str, int], result: dict[str, Any]) -> dict[str, Any]:
    winner = result.get("winner")
    return {
        "version": int(version.version),
        "aliases": sorted(alias for alias, number in aliases.items() if number == int(version.version)),
        "family": version.tags.get("family"),
        **{key: result.get(key) for key in ("task", "metric", "verdict")},
        **{part: winner.get(part) if isinstance(winner, dict) else None for part in ("validation", "test")},
        "data_version": version.tags.get("data_version"),
        "created": datetime.fromtimestamp(version.creation_timestamp / 1000, UTC).isoformat(timespec="seconds"),
        "run_id": version.run_id,
    }


def _result(model: RegisteredModel, version: ModelVersion) -> dict[str, Any]:
    """The version's result document. Its run's metrics would not do: an extended search overwrites them."""
    with suppress(OSError, ValueError, TypeError, RecursionError), tempfile.TemporaryDirectory() as scratch:
        folder = local_folder(model.workspace, version)
        file = folder / RESULT if folder else download(model.client, version, scratch, RESULT)
        return dict(json.loads(file.read_bytes()))
    return {}  # one version whose files are gone or damaged must not hide the others
