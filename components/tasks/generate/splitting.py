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
from seqarena.components.tasks.text.splitting import HELD_OUT_OVERLAP, VALIDATION_IS_TEST

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.dataset import Dataset

_NATURAL_OVERLAP = 0.02  # of the parts that were split off: any text repeats a few of its lines


@dataclass(frozen=True)
class Parts:
    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    notes: list[str]

    def require_training(self, characters: int, fewest: int) -> None:
        """Refuse a training part whose `characters`, as the task counts them, are too few."""
        if characters < fewest:
            dropped = self.notes[1:]
            cure = "remove the repeats" if dropped else "lower --test-size"
            shortage = f"Too little text: {characters:,} characters are left to train on, and {fewest} are needed."
            raise InputError(" ".join([*dropped, shortage, f"Add text or {cure}."]))

    def prepared(self, task: Task[Any, Any, Any]) -> Prepared:
        sizes = {"train": length(self.train), "validation": length(self.validation), "test": length(self.test)}
        return Prepared(task, self.train, self.validation, self.test, self.notes, findings={"characters": sizes})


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
    if files := [file.frame for file in (validation, test) if file]:
        names = " or ".join(name for name, file in (("validation", validation), ("test", test)) if file)
        train = _without(train, files, dropped, f"the data with a duplicate or near copy in the {names} file")
    if test:
        for_test = test.frame
    elif test_size is None:
        train, for_test = cut_end(train, usual_test)
    elif 0 < test_size < 1:
        train, for_test = cut_end(train, round(test_size * whole))
    else:
        train, for_test = cut_rows(train, int(test_size))

    split_off, repeats = [] if test else [for_test], "the data with a duplicate or near copy in a held-out part"
    if validation:
        for_validation = validation.frame
    else:
        # The whole of a large corpus is compared twice only if validation would otherwise repeat the test part.
        _, end = cut_end(train, usual_validation(length(train)))
        if _without(end, split_off, [], repeats, _NATURAL_OVERLAP) is not end:
            train = _without(train, split_off, dropped, repeats)
        train, for_validation = cut_end(train, usual_validation(length(train)))
        split_off.append(for_validation)
    train = _without(train, split_off, dropped, repeats, _NATURAL_OVERLAP)
    if validation and test:
        what = "the validation file with a duplicate or near copy in the test file"
        for_validation = _without(for_validation, [for_test], dropped, what, HELD_OUT_OVERLAP)
        if length(for_validation) < HELD_OUT_OVERLAP * length(validation.frame):
            raise InputError(VALIDATION_IS_TEST)
    origins = [
        f"{length(part):,} for {name}" + (" (its own file)" if given else "")
        for name, part, given in (("validation", for_validation, validation), ("test", for_test, test))
    ]
    how = "Not split" if validation and (test or not len(for_test)) else "Split by position"
    note = f"{how}: {length(train):,} characters for training, {' and '.join(origins)}."
    return Parts(train, for_validation, for_test, [note, *dropped])


def _without(
    rows: pd.DataFrame, held_out: list[pd.DataFrame], notes: list[str], what: str, tolerance: float = 0.0
) -> pd.DataFrame:
    """`rows` less what they share with `held_out`, unless that is within `tolerance` of the shorter of the two."""
    from seqarena.components.tasks.generate.overlap import unseen_text

    size = sum(map(length, held_out))
    kept = unseen_text(rows, held_out, keep_frequent=True) if size else rows
    if (lost := length(rows) - length(kept)) <= tolerance * min(length(rows), size):
        return rows
    notes.append(f"Dropped {lost:,} characters of {what}.")
    return kept
