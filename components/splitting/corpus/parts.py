"""Splitting a running text by position: the test part is its end, and validation comes just before.

What a held-out part repeats is dropped from the text before it.
"""

import math
from collections.abc import Callable

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.splitting.corpus.cutting import cut_end, cut_rows, length, text_of
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.hashing import HELD_OUT_OVERLAP, VALIDATION_IS_TEST
from seqarena.components.splitting.parts import Parts

_FEWEST_CHARACTERS = 200
_NATURAL_OVERLAP = 0.02  # of the parts that were split off: any text repeats a few of its lines
_RECURRING_SHARE = 1 / 3  # of a given file: the most that recurring lines, such as speakers' names, may be of it
_PASSAGE, _REPEATS = 2000, 10  # the most characters, and the fewest repeats, of a corpus that is one passage
_ONE_PASSAGE = "The text is one short passage repeated, so the scores say nothing about new text."


def split(
    data: Dataset,
    test_size: float | None,
    validation: Dataset | None,
    test: Dataset | None,
    usual_test: int,
    usual_validation: Callable[[int], int],
) -> Parts:
    """Split a corpus by position. Default sizes are in characters; `usual_validation` gets the length left to split."""
    train, whole = data.frame, length(data.frame)
    dropped: list[str] = []
    if files := [file.frame for file in (validation, test) if file]:
        names = " or ".join(name for name, file in (("validation", validation), ("test", test)) if file)
        what = f"the data with a duplicate or near copy in the {names} file"
        train = _without(train, files, dropped, what, given=True)
    if test:
        for_test = test.frame
    elif test_size is None:
        train, for_test = cut_end(train, usual_test)
    elif 0 < test_size < 1:
        train, for_test = cut_end(train, round(test_size * whole))
    else:
        train, for_test = cut_rows(train, int(test_size))

    split_off, repeats = [] if test else [for_test], "the data with a duplicate or near copy in a held-out part"
    warnings = [_ONE_PASSAGE] if _is_one_passage(text_of(data.frame)) else []
    tolerance = math.inf if warnings else _NATURAL_OVERLAP
    if validation:
        for_validation = validation.frame
    else:
        # The whole of a large corpus is compared twice only if validation would otherwise repeat the test part.
        _, end = cut_end(train, usual_validation(length(train)))
        if _without(end, split_off, [], repeats, tolerance) is not end:
            train = _without(train, split_off, dropped, repeats)
        train, for_validation = cut_end(train, usual_validation(length(train)))
        split_off.append(for_validation)
    train = _without(train, split_off, dropped, repeats, tolerance)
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
    return Parts(train, for_validation, for_test, [note, *dropped], warnings)


def require_training(parts: Parts, characters: int) -> None:
    """Refuse a training part whose `characters`, as the task counts them, are too few."""
    if characters < _FEWEST_CHARACTERS:
        dropped = parts.notes[1:]
        shortage = (
            f"Too little text: {characters:,} characters are left to train on, and {_FEWEST_CHARACTERS} are needed."
        )
        advice = "remove the repeats" if dropped else "lower --test-size"
        raise InputError(" ".join([*dropped, shortage, f"Add text or {advice}."]))


def _without(
    rows: pd.DataFrame,
    held_out: list[pd.DataFrame],
    notes: list[str],
    what: str,
    tolerance: float = 0.0,
    *,
    given: bool = False,
) -> pd.DataFrame:
    """`rows` less what they share with `held_out`, unless that is within `tolerance` of the shorter of the two."""
    size = sum(map(length, held_out))
    if not size or not len(rows):
        return rows
    kept = unseen_text(rows, held_out, keep_frequent=True)
    for file in held_out if given else ():
        kept = _without_recurring_lines(kept, file)
    if (lost := length(rows) - length(kept)) <= tolerance * min(length(rows), size):
        return rows
    notes.append(f"Dropped {lost:,} characters of {what}.")
    return kept


def _without_recurring_lines(rows: pd.DataFrame, file: pd.DataFrame) -> pd.DataFrame:
    """Drop the recurring lines too, which are normally kept, if they make up much of the held-out `file`."""
    own, lines = rows["text"].map(str.strip), file["text"].map(str.strip)
    shared = lines[lines.isin(own) & (lines != "")]
    if sum(map(len, shared)) <= _RECURRING_SHARE * length(file):
        return rows
    return rows[~own.isin(shared)].reset_index(drop=True)


def _is_one_passage(text: str) -> bool:
    """Detect a toy file of one repeated passage. Without its repeats nothing would be left to train on."""
    text = text.strip()
    period = text.find(text[:_PASSAGE][: len(text) // 2], 1, 2 * _PASSAGE)
    return 0 < period <= len(text) / _REPEATS and text.startswith(text[period:])
