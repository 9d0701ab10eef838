"""Compare two text models on the same rows, leaving out those that either was trained or validated on."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.core.task import Task
from seqarena.components.data.tables.dataset import CORPUS_TASKS, Dataset
from seqarena.components.imported.labels import match_labels
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.overlap import unseen_rows
from seqarena.pipelines.evaluating.training_data import RunData
from seqarena.pipelines.experiment.project import TEST, TRAIN, VALIDATION
from seqarena.pipelines.experiment.tables import joined
from seqarena.pipelines.intake.datasets import data_version
from seqarena.pipelines.registry.promotion.loaded_version import (
    LoadedVersion,
    VersionComparison,
    as_gate_error,
    too_little,
)
from seqarena.runtime.workspace import BUNDLE

_FEWEST_ROWS = 20
_FEWEST_CHARACTERS = 1000


def compare_versions(challenger: LoadedVersion, champion: LoadedVersion, data: Dataset | None) -> VersionComparison:
    task, seen, streamed, notes = challenger.bundle.task, [], [], []
    _require_common_labels(challenger, champion)
    for version in (challenger, champion):
        try:
            seen.append(joined(version.part(TRAIN), version.part(VALIDATION)))
            if version.streamed:
                streamed.append(version)
        except InputError as unknown:
            if data is None or data_version({"path": data}) == version.bundle.manifest.data_version:
                raise GateError(f"{unknown} Give data that it has not seen with --data.") from None
            notes.append(f"{unknown} The given data is taken to be new to it.")

    is_corpus, shortfalls = task.layout in CORPUS_TASKS, []
    unit, fewest = ("characters", _FEWEST_CHARACTERS) if is_corpus else ("rows", _FEWEST_ROWS)
    unseen = unseen_text if is_corpus else unseen_rows

    def size(rows: pd.DataFrame) -> int:
        return sum(map(len, rows["text"])) if is_corpus else len(rows)

    for source, rows in _test_parts(challenger, champion) if data is None else [("the given data", data.frame)]:
        kept = unseen(rows, seen)
        for version in streamed:
            with as_gate_error(f"The rows that {version.label} streamed cannot be read"):
                for table in RunData(version.workspace, version.folder / BUNDLE).seen():
                    kept = unseen(kept, [table])
        dropped = size(rows) - (used := size(kept))
        if used >= fewest and not is_corpus and task.layout != "embed":
            with as_gate_error(f"No score can be had on {source}"):
                used = len(task.cases(kept, None).instances)  # a row without a label is not scored
        if used >= fewest:
            (ours, instances), (theirs, _) = (_score(version, task, kept) for version in (challenger, champion))
            return VersionComparison(ours, theirs, source, unit, used, dropped, instances, notes)
        shortfalls.append(f"Of {size(rows):,} {unit} in {source}, {used:,} can be used.")
    raise too_little([*shortfalls, f"At least {fewest:,} are needed."])


def _test_parts(*versions: LoadedVersion) -> Iterator[tuple[str, pd.DataFrame]]:
    """The test part of each version. The challenger's comes first, since its labels are the more recent."""
    for version in versions:
        with as_gate_error(f"The test part of {version.label} cannot be read"):
            rows = version.part(TEST)
        yield f"the test part of {version.label}", rows


def _require_common_labels(*versions: LoadedVersion) -> None:
    """Refuse classifiers with no label in common: one would score zero, so anything would beat it."""
    labels = [{label.casefold() for label in one.bundle.manifest.spec.get("labels", ())} for one in versions]
    if versions[0].bundle.task.name == "classify" and not set.intersection(*labels):
        raise GateError(f"{' and '.join(version.label for version in versions)} have no label in common.")


def _score(
    version: LoadedVersion, judge: Task[Any, Any, Any], rows: pd.DataFrame
) -> tuple[dict[str, float], Sequence[Any]]:
    """The version's metrics and instances. `judge` scores both versions, since metrics like BLEU depend on the spec."""
    with as_gate_error(f"{version.label} cannot be scored"):
        bundle = version.bundle
        cases = bundle.task.cases(match_labels(bundle.manifest, rows), None)
        return judge.score(bundle.predict(cases.instances), cases).metrics, cases.instances
