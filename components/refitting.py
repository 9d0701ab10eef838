"""Refit a saved Bundle on more rows with the settings that it has. An ensemble keeps its weights."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest, copy_bundle
from seqarena.components.core.ensemble import Ensemble, assemble, members_of, weights_of
from seqarena.components.core.task import Task
from seqarena.components.training.context import FitContext


def refit(
    source: Path, target: Path, task: Task[Any, Any, Any], rows: pd.DataFrame, fit_context: FitContext, **changes: Any
) -> list[str]:
    """Write to `target` the Bundle in `source`, refitted on `rows` for `task`, with `changes` to its manifest.

    Returns the families that were fitted. The others learn nothing from training rows, and are copied.
    """
    changes["spec"] = task.spec.model_dump(mode="json")
    manifest = Manifest.read(source).model_copy(update=changes)
    learner = catalog.learner(task, manifest.family)
    if learner.kind == "ensemble":
        return _refit_members(source, target, manifest, task, rows, fit_context)
    if learner.per_series or learner.kind == "zero_shot":
        copy_bundle(source, target, **changes)
        return []
    earlier = Bundle.load(source).model
    model = learner.refit(earlier, rows, learner.Config.parse(manifest.settings), fit_context)
    calibration = task.refit_calibration(manifest.calibration, earlier, model, rows)
    Bundle(manifest.model_copy(update={"calibration": calibration}), task, model).save(target)
    return [manifest.family]


def configuration(bundle: Bundle) -> dict[str, Any]:
    """What a search chose: the family and its settings, and for an ensemble those of each member, with its weight."""
    chosen = {"family": bundle.manifest.family, "settings": bundle.manifest.settings}
    if isinstance(model := bundle.model, Ensemble):
        return chosen | {
            "members": {name: (model.weights[name], configuration(own)) for name, own in model.members.items()}
        }
    return chosen


def refitted_pairs(new: Bundle, old: Bundle) -> Iterator[tuple[Bundle, Bundle]]:
    """Each model of two Bundles with one `configuration` whose files differ: the two themselves, or their members."""
    if isinstance(new.model, Ensemble) and isinstance(old.model, Ensemble):
        for family, member in new.model.members.items():
            yield from refitted_pairs(member, old.model.members[family])
    elif old.manifest.files != new.manifest.files:
        yield new, old


def _refit_members(
    source: Path,
    target: Path,
    manifest: Manifest,
    task: Task[Any, Any, Any],
    rows: pd.DataFrame,
    fit_context: FitContext,
) -> list[str]:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        members, fitted = members_of(source), []
        for family, folder in members.items():
            members[family] = Path(scratch) / folder.name
            fitted += refit(folder, members[family], task, rows, fit_context)
        assemble(target, manifest, weights_of(source), members)
    return fitted
