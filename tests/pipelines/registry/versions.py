"""Versions with all that a run leaves of its data, fitted in this process."""

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment import project
from seqarena.pipelines.experiment.tables import joined, write_table
from seqarena.runtime.workspace import BUNDLE, HISTORY, TESTED_BUNDLE


def cached(workspace, md5):
    return workspace.cache / "files" / "md5" / md5[:2] / md5[2:]


def build(workspace, folder, frame, family, task=None, reading=None, search=None, **split):
    """Fill a version's `folder` and the workspace's DVC cache. Gives the prepared parts."""
    data = read_frame(frame, ReadOptions(**reading or {}), task)
    parts = catalog.task_class(data.task).prepare(data, SplitOptions(**split))

    def save(name, *rows):
        bundle = fit(parts.task, family, {}, joined(*rows), None, FitContext(next(iter(parts.task.metrics)))).bundle
        replace(bundle, manifest=bundle.manifest.model_copy(update={"roles": data.roles})).save(folder / name)

    if parts.task.refits_on_all_data:
        save(TESTED_BUNDLE, parts.train, parts.validation)
        save(BUNDLE, parts.train, parts.validation, parts.test)
        rows = joined(parts.train, parts.validation, parts.test)
        write_table(parts.task.history(rows, lambda: {"path": data}), folder / HISTORY)
    else:
        save(BUNDLE, parts.train, parts.validation)
    outs = []
    for path, rows in [
        (project.TRAIN, parts.train),
        (project.VALIDATION, parts.validation),
        (project.TEST, parts.test),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            write_table(rows, table := Path(scratch) / "part")
            content = table.read_bytes()
        outs.append({"path": path, "hash": "md5", "md5": hashlib.md5(content).hexdigest(), "size": len(content)})
        (place := cached(workspace, outs[-1]["md5"])).parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)
        place.write_bytes(content)
    (folder / "dvc.lock").write_text(yaml.safe_dump({"stages": {"prepare": {"outs": outs}}}))
    experiment = {"data": {"path": "data.csv", **(reading or {}), **split}, "search": search or {}}
    (folder / project.EXPERIMENT).write_text(yaml.safe_dump(experiment))
    return parts
