"""The training, validation and test parts of a table of texts, with no near copy of a held-out row in training."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.core.folds import ALWAYS_TRAINS, FOLD
from seqarena.components.core.layout import GROUP, ROW_ID, TIME, Layout
from seqarena.components.evaluation.counts import Ints
from seqarena.components.splitting import hashing
from seqarena.components.splitting.folds import SMALL_ROWS, Strata, with_folds
from seqarena.components.splitting.groups_and_times import in_groups_of, overlapping_times, split_rows
from seqarena.components.splitting.overlap import row_groups

_FEWEST_TRAINING_ROWS = 4
_FEW_TEXTS = 5


class Parts(NamedTuple):
    """The fields of `Prepared` that come from the split. The first note says how the rows were split."""

    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    notes: list[str]
    warnings: list[str]


def split_table(
    layout: Layout,
    rows: pd.DataFrame,
    given: Mapping[str, pd.DataFrame],
    test_size: float | None,
    usual_test: float,
    keys: Callable[[pd.DataFrame, Ints], tuple[list[str], str]],
    noun: str,
    strata: Callable[[pd.DataFrame], Strata | None] = lambda _: None,
) -> Parts:
    """Split `rows` into the parts that no file gives.

    Args:
        layout: Says which rows are copies.
        rows: The usable rows of the data.
        given: The usable rows of the files for "validation" and "test", where there are any.
        test_size: A fraction or a count of rows, or None for `usual_test`.
        usual_test: The fraction for test by default.
        keys: Takes rows and their near-copy groups, and returns the text to hash for each row and a noun for it.
        noun: What a row is called in messages.
        strata: The task's `strata`. If it gives any, a small file is stratified, and its parts get their folds.
    """
    group, *others = row_groups(layout, rows, *given.values())
    groups, given = dict(zip(given, others, strict=True)), dict(given)
    notes, warnings = list[str](), list[str]()
    for name, held_out in groups.items():
        if (shared := np.isin(group, held_out)).any():
            notes.append(_dropped(rows[shared], noun, "the data", name))
            rows, group = rows[~shared], group[~shared]
    if len(given) == 2:
        given["validation"], dropped = _validation_without_test(given["validation"], groups, noun)
        notes += dropped
        if (shared := in_groups_of(given["validation"], [given["test"]])).any():
            if shared.all():
                raise InputError("--group leaves the validation part empty: the test file has all of its groups.")
            notes.append(_dropped(given["validation"][shared], noun, "the validation file", "test", "its group"))
            given["validation"] = given["validation"][~shared]
    for name, part in given.items():
        if (shared := in_groups_of(rows, [part])).any():
            if shared.all():
                raise InputError(f"--group leaves the training part empty: the {name} file has all of its groups.")
            notes.append(_dropped(rows[shared], noun, "the data", name, "its group"))
            rows, group = rows[~shared], group[~shared]

    texts, unit = keys(rows, group)
    place, validate = hashing.places(texts), "validation" not in given
    different, size = len(set(place)), 0 if "test" in given else usual_test if test_size is None else test_size
    if is_structured := len(rows) and (GROUP in rows or TIME in rows):
        masks, how, more = split_rows(rows, group, texts, size, validate=validate)
        left, for_validation, for_test = masks.values()
        notes, warnings = [*notes, *more], overlapping_times(rows[left], given)
    else:
        for_validation, for_test = hashing.split(place, size, validate=validate)
        left, how = ~for_validation & ~for_test, f"by a hash of the {unit}"
    if left.sum() < _FEWEST_TRAINING_ROWS and not (test_size or is_structured) and _are_a_few_copied(rows, different):
        warnings.append(
            f"With only {counted(different, f'different {unit}')}, none can be spared for a test part. "
            "The validation scores may come from copies of training rows, and say nothing about new text."
        )
        place, unit = hashing.places([str(row) for row in range(len(rows))]), "row number"
        how = f"by a hash of the {unit}"
        for_validation, for_test = hashing.split(place, 0, validate=validate)
        left = ~for_validation
    if left.sum() < _FEWEST_TRAINING_ROWS:
        advice = "give held-out files that do not repeat the data" if notes else "lower --test-size"
        shortage = (
            f"Too few {noun}s: of {len(rows):,} usable ones ({counted(different, f'different {unit}')}), "
            f"{for_validation.sum():,} go to validation and {for_test.sum():,} to test, which leaves {left.sum()} "
            f"to train on. At least {_FEWEST_TRAINING_ROWS} are needed; add {noun}s or {advice}."
        )
        raise InputError(" ".join([*notes, shortage]))

    is_small = len(rows) + len(given.get("validation", ())) <= SMALL_ROWS
    if is_small and (labels := strata(rows)) is not None:
        rows, (left, for_validation, for_test) = with_folds(rows, labels, place, size, (left, for_validation, for_test))
        given |= {} if validate else {"validation": given["validation"].assign(**{FOLD: 0})}

    parts = {"validation": rows[for_validation], "test": rows[for_test], **given}
    sizes = [f"{len(part):,} for {name}" + " (its own file)" * (name in given) for name, part in parts.items()]
    how = "Not split" if left.all() else f"Split {how}"
    note = f"{how}: {left.sum():,} {noun}s for training, {' and '.join(sizes)}."
    train, validation, test = (part.reset_index(drop=True) for part in (rows[left], *parts.values()))
    return Parts(
        train, validation, test.drop(columns=FOLD, errors="ignore"), [note + _on_folds(rows), *notes], warnings
    )


def _on_folds(rows: pd.DataFrame) -> str:
    """A sentence, with a space before it, on how a race uses the parts of a small file."""
    if FOLD not in rows:
        return ""
    folds = len(set(rows[FOLD]) - {ALWAYS_TRAINS})
    crossed = f"cross-validates on {folds} folds, the validation part being one, and " if folds > 1 else ""
    return f" With so few, a race {crossed}fits its winner on the training and validation parts together."


def _validation_without_test(
    validation: pd.DataFrame, groups: Mapping[str, Ints], noun: str
) -> tuple[pd.DataFrame, list[str]]:
    """Drop validation rows that overlap the test part, or the test would pick the winner. A few may stay."""
    shared, in_test = np.isin(groups["validation"], groups["test"]), np.isin(groups["test"], groups["validation"])
    if not shared.any():
        return validation, []
    if max(shared.mean(), in_test.mean()) <= hashing.HELD_OUT_OVERLAP:
        return validation, [f"The validation file has near copies of {counted(int(in_test.sum()), f'test {noun}')}."]
    if (~shared).mean() <= hashing.HELD_OUT_OVERLAP:
        raise InputError(hashing.VALIDATION_IS_TEST)
    return validation[~shared], [_dropped(validation[shared], noun, "the validation file", "test")]


def _dropped(rows: pd.DataFrame, noun: str, source: str, held_out: str, what: str = "a duplicate or near copy") -> str:
    return (
        f"Dropped {counted(len(rows), noun)} of {source} with {what} in the {held_out} file: "
        f"{at_lines(rows['line'].tolist())}."
    )


def _are_a_few_copied(rows: pd.DataFrame, texts: int) -> bool:
    """Detect a toy file of a few repeated rows. One text under different labels does not count as that."""
    content = rows.drop(columns=["line", ROW_ID], errors="ignore")
    return texts < len(rows) and len(content.astype(str).drop_duplicates()) == texts <= _FEW_TEXTS
