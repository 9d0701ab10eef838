"""Whether a table surely holds labelled or scored sequences. A file of series to forecast must never pass for one."""

from typing import Literal

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time, start_column, time_headers
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Table
from seqarena.components.sequences.tables import columns
from seqarena.components.sequences.tables.columns import CLASSES, FEWEST_STEPS, MOSTLY, SCORES, TARGETS, Columns

TargetKind = Literal["classes", "numbers"]

_FEWEST_SEQUENCES = 6
_MANY_STEPS = 20
_MOST_NUMBERED_CLASSES = 20
_FORECAST_VALUES = [*headers.VALUE[2:], *headers.CLOSE]


def target_kind(table: Table, profile: ColumnProfile, options: ReadOptions) -> TargetKind | None:
    """What the sequences of `table` are to be given, or None unless it surely holds such."""
    try:
        target = columns.find_target(table, profile, options)
        if target is None or _has_text(profile, target) or not columns.may_be_constant(table, profile, options, target):
            return None
        found = columns.find_columns(table, profile, options, target)
    except InputError:
        return None
    if found.shape == "long":
        owners = columns.sequence_numbers(table, found.ids)
        count, share = int(owners.max()) + 1, columns.constant_share(table, owners, target)
        # Most series of a sparse demand are constant too, so only a label may change in a few, as a mistake.
        is_label = profile[target].kind != "number" or headers.is_called(target, [*CLASSES, *SCORES])
        if not found.ids or share < (MOSTLY if is_label else 1):
            return None
        # One long series can have a number that only changes from month to month, and a month is no sequence.
        is_named = options.id or any(map(columns.is_id, found.ids))
        if not (is_named or (is_label and options.target) or _times_repeat(table, found)):
            return None
    else:
        count = len(table)
    kind = _kind(table, profile, target, count)
    if kind is None or (found.shape == "wide" and not _are_steps(profile, found, kind)):
        return None
    return kind if options.target or (count >= _FEWEST_SEQUENCES and _is_meant(table, profile, found)) else None


def _has_text(profile: ColumnProfile, target: str) -> bool:
    named = [name for name in profile.of_kind("word", "prose", "list") if headers.is_called(name, headers.TOKENS)]
    varied = [name for name in profile.of_kind("prose") if profile[name].distinct > len(profile[name].sample) / 2]
    return any(name != target and not profile[name].holds_number_lists for name in named + varied)


def _kind(table: Table, profile: ColumnProfile, target: str, sequences: int) -> TargetKind | None:
    if profile[target].kind in ("date", "clock", "empty", "list") or profile[target].holds_number_lists:
        return None
    cells = pd.Series([cell for cell in table.coded(target)[1] if cell], dtype=object)
    recur = 1 < len(cells) <= sequences / 2
    if profile[target].kind != "number":
        return "classes" if recur else None
    is_whole = bool((pd.to_numeric(cells, errors="coerce").dropna() % 1 == 0).all()) and "," not in "".join(cells)
    is_class = headers.is_called(target, CLASSES) or profile[target].is_unnamed or len(cells) <= _MOST_NUMBERED_CLASSES
    if recur and is_whole and is_class and not headers.is_called(target, SCORES):
        return "classes"
    return "numbers" if len(cells) > 1 else None


def _are_steps(profile: ColumnProfile, found: Columns, kind: TargetKind) -> bool:
    """Whether numbered columns are surely steps. They could also be series side by side, or their covariates."""
    steps = [column for own in found.channels.values() for column in own]
    rest = profile.without([*steps, str(found.target)])
    has_time = bool(rest and guess_time(rest, []))
    if profile[steps[0]].is_unnamed:
        are_values = sum(profile[name].could_be_label for name in steps) < len(steps) / 2
        return len(steps) >= FEWEST_STEPS and are_values and not has_time and kind == "classes"
    if columns.names_steps(found.channels):
        return True
    is_a_step = str(found.target).rstrip("0123456789") == steps[0].rstrip("0123456789")
    is_plain = kind == "classes" or bool(found.ids) or len(steps) >= _MANY_STEPS
    return len(steps) >= FEWEST_STEPS and not has_time and not is_a_step and is_plain


def _is_meant(table: Table, profile: ColumnProfile, found: Columns) -> bool:
    """Whether a column that the user did not name is the target, and not a static covariate of series to forecast."""
    target = str(found.target)
    if headers.called(found.channels, _FORECAST_VALUES) or start_column(profile):
        return False
    if found.shape != "long":
        return headers.is_called(target, TARGETS[:2]) or not time_headers(profile)
    if headers.is_called(target, [*TARGETS[:2], TARGETS[-1]]) or not found.time:
        return True
    # Series to forecast share their calendar, and recordings each have times of their own.
    is_dated = profile[found.time[0]].kind == "date" or headers.is_called(found.time[0], [*headers.DATE, *headers.YEAR])
    return not is_dated or not _times_repeat(table, found)


def _times_repeat(table: Table, found: Columns) -> bool:
    return bool(found.time) and table.combinations(found.time)[0].max() < len(table) / 2
