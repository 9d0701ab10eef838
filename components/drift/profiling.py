"""Build a profile from a sample of the training rows, in about a second however many there are."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqarena.components.core import catalog
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.task import Task
from seqarena.components.data.tables.dataset import CORPUS_TASKS
from seqarena.components.data.values.tagging_schemes import entities
from seqarena.components.drift.labels import Labels
from seqarena.components.drift.length import TextLength
from seqarena.components.drift.profile import Profile
from seqarena.components.drift.reference import text_of
from seqarena.components.drift.scale import Scale
from seqarena.components.drift.vocabulary import Vocabulary
from seqarena.components.splitting.corpus import cutting
from seqarena.components.text.tally import PREDICTED, tally

if TYPE_CHECKING:
    import pandas as pd

_CHARACTERS = 1_500_000  # about how much text is sampled
_LEAST_ROWS, _MOST_ROWS = 300, 10_000
_GLIMPSE = 50  # rows from which the mean text length is estimated
_PASSAGE = 160  # characters of a running text that stand for one prompt


def write_profile(bundle: Path, train: pd.DataFrame) -> None:
    """Add a profile to a saved Bundle, from the canonical table that it was trained on. Loads no model."""
    manifest = Manifest.read(bundle)
    task = catalog.task_class(manifest.task).restore(manifest.spec)
    if task.inputs == "values":
        profile = Profile(task=task.name, scale=Scale.of(train))
    elif task.layout in CORPUS_TASKS:
        # A line of a corpus is no measure of how long a prompt should be.
        text = cutting.text_of(_sample(train, [*_rows(train, _GLIMPSE)["text"]]))[:_CHARACTERS]
        passages = [text[start:end] for start, end in cutting.blocks(text, _PASSAGE)]
        profile = Profile(task=task.name, unknown_words=Vocabulary.of(passages))
    else:
        rows = _sample(train, _texts(task, _rows(train, _GLIMPSE)))
        texts = _texts(task, rows)
        most = _CHARACTERS // min(len(texts), _LEAST_ROWS)
        profile = Profile(
            task=task.name,
            text_length=TextLength.of(texts),
            unknown_words=Vocabulary.of([text[:most] for text in texts]),
            labels=_labels(manifest, task, rows),
        )
    profile.write(bundle)
    manifest.write(bundle)  # which records the profile's hash


def _labels(manifest: Manifest, task: Task[Any, Any, Any], rows: pd.DataFrame) -> Labels | None:
    # A model gives rare labels less often than they occur, so it is best compared with itself.
    if predicted := manifest.calibration.get(PREDICTED):
        return Labels(counts=predicted, predicted=True)
    if manifest.family in task.naive or task.name not in ("classify", "tag"):
        return None
    if task.name == "classify":
        return Labels(counts=tally([label] for label in rows["label"]), predicted=False)
    return Labels(counts=tally([kind for kind, _, _ in entities(tags)] for tags in rows["tags"]), predicted=False)


def _texts(task: Task[Any, Any, Any], rows: pd.DataFrame) -> list[str]:
    """The text of each row, in the form that a request would have."""
    return [text_of(instance) for instance in task.cases(rows, None).instances]


def _sample(frame: pd.DataFrame, glimpse: list[str]) -> pd.DataFrame:
    """Sample enough rows to hold about `_CHARACTERS`, estimating their length from the texts in `glimpse`."""
    wanted = _CHARACTERS * len(glimpse) // max(sum(map(len, glimpse)), 1)
    return _rows(frame, min(max(wanted, _LEAST_ROWS), _MOST_ROWS))


def _rows(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Sample rows at random and keep their order. A fixed stride could hit only one of several alternating labels."""
    return frame.iloc[np.sort(np.random.default_rng(0).choice(len(frame), min(count, len(frame)), replace=False))]
