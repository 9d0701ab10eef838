"""Versions in a real registry, without the minute that a run takes."""

import uuid

from seqarena.components.core.bundle import copy_bundle
from seqarena.pipelines.registry.versions import Registry
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import BUNDLE


def register(workspace, name, bundle):
    """Enter the Bundle folder as the name's next version, and give its number. The first one is the champion."""
    registry = Registry(workspace, open_store(workspace), name)
    entry = registry.create(uuid.uuid4().hex, bundle, registry.new_run({}), {}, "")
    alias = registry.alias_for(entry)
    record = {"name": name, "version": entry.number, "alias": alias, "mlflow": {"run_id": entry.run_id}}
    with registry.publishing(entry, alias, record) as draft:
        copy_bundle(bundle, draft / BUNDLE, name=name)
    return entry.number
