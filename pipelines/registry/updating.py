"""`seqarena update`: refit a champion on new rows and register the result, without a search, DVC or Ray."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError, SkippedError, failing_as_damaged
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.updater import Extension
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import FILE_OPTIONS, REMEMBERED, ReadOptions
from seqarena.components.drift import write_profile
from seqarena.components.reading.reader import read_dataset
from seqarena.components.reading.unused_options import without_unused
from seqarena.components.refitting import refit
from seqarena.components.training.context import FitContext
from seqarena.pipelines.evaluation.trained_models import StoredModel
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.config import Data
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.tables import write_table
from seqarena.pipelines.intake.datasets import data_version
from seqarena.pipelines.registry.versions import Registry, Version
from seqarena.pipelines.report.summary import FORMAT_VERSION
from seqarena.runtime.links import copy_linked
from seqarena.runtime.models import ModelLocation, record_companions
from seqarena.runtime.registry import CHAMPION, RegisteredModel
from seqarena.runtime.workspace import BUNDLE, HISTORY, RESULT, TESTED_BUNDLE, Workspace


def update(
    workspace: Workspace, name: str, data: str, reading: ReadOptions, suite: str | None, echo: Callable[[str], None]
) -> dict[str, Any]:
    """Refit the champion of `name` on its history and `data`, register that, and return the result document.

    `reading` and the Great Expectations `suite` replace those of the champion's run. The same champion and rows
    twice make one version.
    """
    (source := parse_source(data)).check()
    registry = Registry(workspace, RegisteredModel.open(workspace, name).client, name)
    folder = registry.fetch(CHAMPION)
    bundle = ModelLocation(name, int(folder.name), folder / BUNDLE).load(deferred=True)
    champion = StoredModel(f"{name}/{folder.name}", bundle, folder / BUNDLE, workspace)
    updater = bundle.task.updater()
    with lineage.recorded(folder / lineage.EXPERIMENT) as document:
        stored, seed = Data.parse(document["data"]), document["search"].get("seed", 0)
    with source.readable() as file:
        options = _reading(stored, reading, bundle.manifest, file)
        try:
            dataset = read_dataset(file, options, bundle.task.name, bundle.manifest.roles, bundle.manifest.spec)
        except InputError as error:
            raise InputError(f"The data cannot be read as that of {champion.label} was. {error}") from None
        extension = updater.extend(champion, dataset, stored)
        checks, warnings = _checked(extension, options, suite, file)

    with failing_as_damaged(folder / RESULT):
        earlier = json.loads((folder / RESULT).read_bytes())
        race = earlier["update"]["race"] if "update" in earlier else int(folder.name)
    result = {
        "format_version": FORMAT_VERSION,
        "name": name,
        "task": bundle.task.name,
        "family": bundle.manifest.family,
        "metric": earlier.get("metric"),
        "update": {"of": int(folder.name), "race": race, **extension.changes, "checks": checks},
        "sentence": extension.sentence,
        "warnings": [*extension.dataset.warnings, *warnings],
        "data_version": data_version({"path": extension.dataset}),
    }
    key = fingerprint(bundle.manifest.model_dump(mode="json"), result["data_version"])
    with (
        workspace.lock(f"update-{name}"),
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".updating-") as scratch,
    ):
        if (entry := registry.find(key)) and entry.whole:
            echo(f"{name}/{entry.number} is this very update, so nothing was fitted.")
            result = json.loads((registry.fetch(entry.number) / RESULT).read_bytes())
        else:
            echo(f"Updating {champion.label} on {len(extension.rows):,} rows.")
            context = FitContext(result["metric"] or bundle.task.default_metric()[0], seed)
            result["update"]["refitted"] = _write_version(
                folder, Path(scratch), extension, context, result["data_version"]
            )
        return _register(registry, key, entry, Path(scratch), result)


def _reading(stored: Data, given: ReadOptions, manifest: Manifest, file: Path) -> Data:
    """The options of the champion's run for this file, less what its roles remember, which the reader adds.

    Its columns are named outright, since the reader would guess another in place of one that is absent.
    """
    remembered = {
        key: None for key in REMEMBERED if getattr(manifest.roles, key) is not None and key not in FILE_OPTIONS
    }
    columns = manifest.roles.model_dump(exclude={*REMEMBERED}, exclude_none=True)
    usable = without_unused(stored.model_copy(update=remembered | columns), manifest.task, [file])
    return usable.model_copy(update=given.model_dump(exclude_none=True))


def _checked(extension: Extension, options: Data, suite: str | None, file: Path) -> tuple[int, list[str]]:
    """Run the task's checks on all the rows, and the user's suite on the file. Returns their number, and warnings."""
    warnings = []
    if suite is None and (suite := options.expectations) and not Path(suite).is_file():
        warnings.append(
            f"The suite {suite} of the champion's run is gone, and was not applied. --expectations names one."
        )
        suite = None
    from seqarena.pipelines.intake.checks import check_files  # Great Expectations takes seconds to import

    options = options.model_copy(update={"expectations": suite})
    return len(check_files(options, {"path": extension.dataset}, {"path": file})), warnings


def _write_version(champion: Path, folder: Path, extension: Extension, context: FitContext, version: str) -> list[str]:
    """Fill a version's `folder`, and return the families that were fitted."""
    task, rows = extension.task, extension.rows
    try:
        fitted = refit(champion / BUNDLE, folder / BUNDLE, task, rows, context, data_version=version)
    except SkippedError as error:
        raise InputError(f"The champion cannot be refitted: {error}.") from None
    write_profile(folder / BUNDLE, rows)
    if (history := task.history(rows, lambda: {"path": extension.dataset})) is not None:
        write_table(history, folder / HISTORY)
    # With its race's tested Bundle and parts, an update can be backtested, and compared with a later race.
    shutil.copytree(champion / TESTED_BUNDLE, folder / TESTED_BUNDLE, copy_function=copy_linked)
    for record in (lineage.EXPERIMENT, lineage.LOCK):
        shutil.copy(champion / record, folder)
    record_companions(folder)
    return fitted


def _register(
    registry: Registry, key: str, entry: Version | None, files: Path, result: dict[str, Any]
) -> dict[str, Any]:
    workspace, name = registry.workspace, registry.name
    if entry is None:
        tags = {"family": result["family"], "data_version": result["data_version"]}
        description = f"An update of {name}/{result['update']['of']}. {result['sentence']}"
        entry = registry.create(key, files / BUNDLE, registry.new_run(tags), tags, description)
    alias = registry.alias_for(entry)
    result = result | {
        "bundle": str(workspace.version(name, entry.number) / BUNDLE),
        "version": entry.number,
        "alias": alias,
        "mlflow": {"tracking_uri": workspace.shown_tracking_uri, "run_id": entry.run_id},
    }
    with registry.publishing(entry, alias, result) as draft:
        for path in files.iterdir():
            shutil.move(path, draft)
    return result
