"""Splitting a running text by position: the test part is its end, and validation comes just before.

What a held-out part repeats is dropped from the text before it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seqarena.components.errors import InputError
from seqarena.components.task import Prepared, Task
from seqarena.components.tasks.generate.corpus import cut_end, cut_rows
from seqarena.components.tasks.text.splitting import HELD_OUT_OVERLAP, TEST_SIZE_IGNORED, VALIDATION_IS_TEST

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.dataset import Dataset

_NATURAL_OVERLAP = 0.03  # of a part that was split off: any text repeats a few of its lines


@dataclass(frozen=True)
class Parts:
    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    notes: list[str]
    warnings: list[str]

    def require_training(self, characters: int, fewest: int) -> None:
        """Refuse a training part whose `characters`, as the task counts them, are too few."""
        if characters < fewest:
            dropped = self.notes[1:]
            cure = "remove the repeats" if dropped else "lower --test-size"
            shortage = f"Too little text: {characters:,} characters are left to train on, and {fewest} are needed."
            raise InputError(" ".join([*dropped, shortage, f"Add text or {cure}."]))

    def prepared(self, task: Task[Any, Any, Any]) -> Prepared:
        sizes = {"train": length(self.train), "validation": length(self.validation), "test": length(self.test)}
        return Prepared(task, self.train, self.validation, self.test, self.notes, self.warnings, {"characters": sizes})


def length(frame: pd.DataFrame) -> int:
    return sum(map(len, frame["text"]))


def split(
    data: Dataset,
    test_size: float | None,
    validation: Dataset | None,
    test: Dataset | None,
    *,
    usual_test: int,
    usual_validation: Callable[[int], int],
) -> Parts:
    """The usual sizes are in characters. That of validation follows from how many the test part has left."""
    train, whole = data.frame, length(data.frame)
    dropped: list[str] = []
    if test:
        train, for_test = _without(train, test.frame, "the data", "test file", dropped), test.frame
    if validation:
        train = _without(train, validation.frame, "the data", "validation file", dropped)
    if not test:
        if test_size is None:
            train, for_test = cut_end(train, usual_test)
        elif 0 < test_size < 1:
            train, for_test = cut_end(train, round(test_size * whole))
        else:
            train, for_test = cut_rows(train, int(test_size))
        train = _without(train, for_test, "the data", "test part", dropped, _NATURAL_OVERLAP)
    if not validation:
        train, for_validation = cut_end(train, usual_validation(length(train)))
        train = _without(train, for_validation, "the data", "validation part", dropped, _NATURAL_OVERLAP)
    elif test:
        for_validation = _without(
            validation.frame, for_test, "the validation file", "test file", dropped, HELD_OUT_OVERLAP
        )
        if length(for_validation) < HELD_OUT_OVERLAP * length(validation.frame):
            raise InputError(VALIDATION_IS_TEST)
    else:
        for_validation = validation.frame
    origins = [
        f"{length(part):,} for {name}" + (" (its own file)" if given else "")
        for name, part, given in (("validation", for_validation, validation), ("test", for_test, test))
    ]
    how = "Not split" if validation and (test or not len(for_test)) else "Split by position"
    note = f"{how}: {length(train):,} characters for training, {' and '.join(origins)}."
    warnings = [TEST_SIZE_IGNORED] if test and test_size is not None else []
    return Parts(train, for_validation, for_test, [note, *dropped], warnings)


def _without(
    rows: pd.DataFrame, held_out: pd.DataFrame, source: str, name: str, notes: list[str], tolerance: float = 0.0
) -> pd.DataFrame:
    """`rows` less what they share with `held_out`, unless that is within `tolerance` of the shorter of the two."""
    from seqarena.components.tasks.generate.overlap import unseen_text

    kept = unseen_text(rows, [held_out], keep_frequent=True) if len(held_out) else rows
    if (lost := length(rows) - length(kept)) <= tolerance * min(length(rows), length(held_out)):
        return rows
    notes.append(f"Dropped {lost:,} characters of {source} with a duplicate or near copy in the {name}.")
    return kept
