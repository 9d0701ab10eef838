"""Which columns of a table hold the sequences, their ids, their times and their target."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time, time_headers
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Table
from seqarena.components.evaluation.counts import Ints

Shape = Literal["long", "wide", "lists"]

FEWEST_STEPS = 8
"""Fewer numbered columns are likelier channels than steps, unless their names say otherwise."""
MOSTLY = 0.8
"""A column that has one value in this share of the sequences is meant to have one in all."""


def _words(*tiers: str) -> headers.Vocabulary:
    return [frozenset(tier.split()) for tier in tiers]


CLASSES = _words("label labels classlabel classval 标签", "class activity gesture")
SCORES = _words("score")
TARGETS = [CLASSES[0], *_words("target"), CLASSES[1], *SCORES, *_words("y")]
_IDS = [
    *_words("sequenceid seqid sequence seq sampleid recordingid recording segment window trial case instance run"),
    *headers.SERIES[:1],
    *_words("id sample record unit name"),
]
_SUBJECTS = _words("subject user person participant patient device machine session")
_STEPS = _words(
    "frame tick cycle position pos seconds sec secs ms millis times timems timestamps steps sample index idx"
)
_STEP_PREFIXES = {"", "t", "time", "step", "timestep", "att", "column"}
_CHANNEL_PREFIXES = {"sensor", "channel", "ch", "dim", "feature", "feat", "f", "s", "axis", "lead"}
# The step is the last number in a column's name, or else the first.
_NUMBERED = [re.compile(r"(.*\D|)(\d{1,9})(\D*)"), re.compile(r"(\D*)(\d{1,9})(\D.*|)")]
_MAY_BE_TIME = re.compile(r"time|elapsed|step|frame|cycle|index|idx|number|second|_(id|no|nr|s|ms|ns)$", re.IGNORECASE)
_ID_SUFFIX = re.compile(r"([\W_]id|Id|ID)$")
_MOST_ID_CANDIDATES = 5
_FIRST_ROWS = 20_000


@dataclass(frozen=True)
class Columns:
    """The roles of a table's columns. A `long` table has a row for each step, and the others one for each sequence."""

    shape: Shape
    channels: dict[str, list[str]]
    """Each channel's name and column. In a `wide` table it has a column for each step."""
    ids: list[str]
    target: str | None
    time: list[str] = field(default_factory=list)


def find_columns(table: Table, profile: ColumnProfile, options: ReadOptions, target: str | None) -> Columns:
    """The roles that `options` give, and a guess at the others."""
    given = {"--id": options.id, "--time": options.time, "--group": options.group}
    ids, time, group = (
        headers.resolve_all(names, table.columns, flag) if names else [] for flag, names in given.items()
    )
    if target in time or ids == [target]:
        raise InputError("--target, --id and --time must name different columns.")
    free = profile.without({*ids, *time, *group, *filter(None, [target])})
    lists = {name: [name] for name in free if _holds_numbers(table, free, name)}
    plain = {name: [name] for name in free if name not in lists}
    steps = numbered_columns(free)
    may_be_wide = steps and not _named(options.channels, plain)
    if lists or (may_be_wide and (_named(options.channels, steps) or _is_wide(table, free, steps, ids, time, target))):
        shape: Shape = "lists" if lists else "wide"
        if time and options.is_given("time"):
            raise InputError("--time is for a table with a row for each step, and this has one for each sequence.")
        channels = lists or steps
        rest = list(free.without([column for own in channels.values() for column in own]))
        return Columns(shape, _chosen(options, channels, channels), ids or _row_ids(table, rest), target)

    own = set(_named(options.channels, plain) or ())
    ids = ids or guess_ids(table, free.without(own), target, group)
    owners, free = sequence_numbers(table, ids), free.without({*ids, *own} & {*free})
    varying = free.without([name for name in free if constant_share(table, owners, name) == 1])
    time = time or _guess_time(varying) or _even_steps(table, varying, owners)
    if ids and time and not options.id:
        ids = [*_subject(table, [*group, *varying.without({*time} & {*varying})], ids, time), *ids]
        varying = varying.without({*ids} & {*varying})
    found = {name: [name] for name in varying.measures() if name not in time and not _numbers_rows(varying, name)}
    return Columns("long", _chosen(options, plain, found), ids, target, time)


def find_target(table: Table, profile: ColumnProfile, options: ReadOptions, *, numbers: bool = False) -> str | None:
    """The column that `options` name, or else one that is named and filled as a target is, `numbers` if it can be."""
    if options.target:
        return headers.resolve(options.target, table.columns, "--target")
    if all(column.is_unnamed for column in profile.values()):
        ends = (table.columns[0], table.columns[-1]) if len(profile) > FEWEST_STEPS else ()
        return next((name for name in ends if holds_classes(table, name)), None)
    names = [name for name in profile if headers.is_called(name, TARGETS) and not _holds_numbers(table, profile, name)]
    names = [name for name in names if headers.lookup(name, options.channels or ()) is None]
    # In a long table these are as likely to be the values.
    names = [n for n in names if not headers.is_called(n, headers.VALUE) or may_be_constant(table, profile, options, n)]
    return (headers.called(names, [*SCORES, *headers.VALUE[:1]]) if numbers else None) or headers.called(names, TARGETS)


def may_be_constant(table: Table, profile: ColumnProfile, options: ReadOptions, column: str) -> bool:
    """Whether `column` may have one value for each sequence. Its first rows spare a large forecast the full test."""
    if any(_holds_numbers(table, profile, name) for name in profile) or numbered_columns(profile):
        return True
    first = table.where(np.arange(len(table)) < _FIRST_ROWS)
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else None
    owners = sequence_numbers(first, ids or guess_ids(first, profile.without([column]), column))
    return constant_share(first, owners, column) >= 0.5


def holds_classes(table: Table, column: str) -> bool:
    """Whether a column that has no name holds recurring words, or the numbers of a few classes."""
    cells = pd.Series(table.coded(column)[1])
    numbers = pd.to_numeric(cells, errors="coerce")
    if not 1 < len(cells) <= len(table) / 2:
        return False
    return bool(numbers.isna().all() or ((numbers % 1 == 0).all() and np.ptp(numbers) <= 2 * len(cells)))


def are_whole(cells: Sequence[str]) -> bool:
    """Whether all the `cells` are whole numbers, however they are written: NumPy saves 1 as 1.0e+00."""
    return bool((pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce") % 1 == 0).all())


def sequence_numbers(table: Table, ids: Sequence[str]) -> Ints:
    """Each row's sequence, numbered in order of first appearance. Without `ids` the table is one sequence."""
    return np.asarray(table.combinations(ids)[0] if ids else np.zeros(len(table)), dtype=np.int64)


def constant_share(table: Table, owners: Ints, column: str) -> float:
    """The share of the sequences in which the filled cells of `column` are all the same."""
    cells = table.text(column) if table.holds_lists(column) else table.cells[column]
    codes, distinct = pd.factorize(cells)
    filled = (codes >= 0) & ~np.isin(codes, np.flatnonzero(distinct.astype(object) == ""))
    some = np.zeros(owners.max() + 1, dtype=np.int64)
    some[owners[filled]] = codes[filled]
    return 1 - len(np.unique(owners[filled & (codes != some[owners])])) / len(some)


def guess_ids(table: Table, profile: ColumnProfile, target: str | None, group: Sequence[str] = ()) -> list[str]:
    """The columns that name each row's sequence: the finest within which the `target` is constant."""
    names = [name for name, column in profile.items() if column.kind in ("word", "prose") or column.is_whole]
    named = list(filter(is_id, names))
    words = [name for name in names if profile[name].kind != "number" and not headers.is_called(name, TARGETS)]
    numbered = [name for name in names if profile[name].is_whole and not headers.is_called(name, headers.TIME)]
    # Without a target to check it against, a column of words may as well be a remark.
    candidates = [*dict.fromkeys([*named, *(words + numbered if target else ())])][:_MOST_ID_CANDIDATES]
    sizes = {name: table.cells[name].nunique() for name in candidates}
    candidates = [name for name in candidates if sizes[name] <= len(table) / 2]
    candidates.sort(key=lambda name: (name not in named, not headers.is_called(name, _IDS[:2]), -sizes[name]))
    for ids in [*combinations(candidates, 1), *combinations([*group, *candidates], 2)] if target else ():
        owners = sequence_numbers(table, ids)
        if owners.max() < len(table) / 2 and constant_share(table, owners, str(target)) >= MOSTLY:
            return list(ids)
    return [name for name in candidates if name in named or name in words][:1]


def is_id(name: str) -> bool:
    """Whether a column is named as the id of a sequence is."""
    return headers.is_called(name, _IDS) or _ID_SUFFIX.search(name) is not None


def numbered_columns(profile: ColumnProfile) -> dict[str, list[str]]:
    """The runs of columns such as t0, t1, t2, in order, under their name without the number. All are equally long."""
    names = profile.of_kind("number", "empty")
    if (times := time_headers(profile)) and not all(map(_NUMBERED[1].fullmatch, times)):
        return {"": times}
    if len(measures := [name for name in names if re.fullmatch(r"-?\d+(\.\d+)?", name)]) >= 3:  # such as wavelengths
        return {"": sorted(measures, key=float)}
    if any(not column.is_unnamed for column in profile.values()):  # then a column without a name is a saved index
        names = [name for name in names if not profile[name].is_unnamed] or names
    best: dict[str, list[str]] = {}
    for pattern in _NUMBERED:
        runs = defaultdict(list)
        for found in filter(None, map(pattern.fullmatch, names)):
            runs[(found[1] + found[3]).strip(" _.-")].append((int(found[2]), found[0]))
        if (longest := max(map(len, runs.values()), default=0)) > max([2, *map(len, best.values())]):
            best = {key: [name for _, name in sorted(run)] for key, run in runs.items() if len(run) == longest}
    return {"": times} if len(times) > max([0, *map(len, best.values())]) else best


def names_steps(steps: dict[str, list[str]]) -> bool:
    """Whether the names of numbered columns say that they are steps, as t0 and acc_t0 do."""
    words = {word.lower() for name in steps for word in re.split(r"[\W_]+", name)}
    return bool(words & _STEP_PREFIXES)


def _is_wide(
    table: Table, free: ColumnProfile, steps: dict[str, list[str]], ids: list[str], time: list[str], target: str | None
) -> bool:
    """Whether numbered columns are the steps of one sequence in each row, rather than the channels of a long table."""
    name, columns = next(iter(steps.items()))
    if names_steps(steps) and not time and (name != "column" or len(columns) >= FEWEST_STEPS):
        return True
    rest = free.without([column for own in steps.values() for column in own])
    found = ids or guess_ids(table, rest, target)
    if not found or sequence_numbers(table, found).max() >= len(table) / 2:
        return not time or names_steps(steps)
    has_time = time or _guess_time(rest.without({*found} & {*rest}))
    return not (has_time or ids or len(columns) < FEWEST_STEPS or headers.key(name) in _CHANNEL_PREFIXES)


def _subject(table: Table, names: list[str], ids: list[str], time: list[str]) -> list[str]:
    """The column that tells apart sequences which share an id and its times, as when every subject has a trial 1."""
    names = [
        name for name in names if name not in (*ids, *time) and (headers.is_called(name, _SUBJECTS) or is_id(name))
    ]
    if not names or sequence_numbers(table, [*ids, *time]).max() + 1 >= MOSTLY * len(table):
        return []
    for name in names:
        is_unique = sequence_numbers(table, [name, *ids, *time]).max() + 1 == len(table)
        if is_unique and sequence_numbers(table, [name, *ids]).max() < len(table) / FEWEST_STEPS:
            return [name]
    return []


def _guess_time(profile: ColumnProfile) -> list[str]:
    if not profile:
        return []
    numbers = profile.of_kind("number")
    named = headers.called(numbers, _STEPS) if len(numbers) > 1 else None
    found = [name for name in guess_time(profile, []) if not (named and profile[name].counts_rows)]
    return found or [*filter(None, [named or next(iter(profile.of_kind("clock")), None)])]


def _even_steps(table: Table, profile: ColumnProfile, owners: Ints) -> list[str]:
    """A column whose name may mean a time or a channel, such as `elapsed_time`, and that goes up as a time does."""
    numbers = profile.of_kind("number")
    for name in filter(_MAY_BE_TIME.search, numbers if len(numbers) > 1 else ()):
        times = pd.to_numeric(table.text(name).str.replace(",", "."), errors="coerce").to_numpy(np.float64)
        order = np.lexsort((times, owners))
        intervals = np.diff(times[order])[np.diff(owners[order]) == 0]
        usual = np.median(intervals)
        if headers.key(name).startswith("timestamp") or (np.abs(intervals - usual) < usual / 4).mean() >= MOSTLY:
            return [name]
    return []


def _numbers_rows(profile: ColumnProfile, name: str) -> bool:
    """Whether a column is a second time or id, or the index that pandas saves."""
    column = profile[name]
    is_index = column.is_unnamed and column.is_whole and not all(other.is_unnamed for other in profile.values())
    if is_index or (column.is_whole and _ID_SUFFIX.search(name)):
        return True
    return headers.is_called(name, [*headers.TIME[:1], *_words("time step timestep frame")])


def _holds_numbers(table: Table, profile: ColumnProfile, name: str) -> bool:
    """Whether each cell is a list of values. A list of times is not."""
    if headers.is_called(name, [*headers.TIME, *_words("times timestamps steps"), *CLASSES]):
        return False
    if profile[name].kind != "list":
        cells = profile[name].sample
        return bool(cells) and all(re.match(r"[\[\s]*\[\s*([-+.\d\]]|nan|null|none)", cell, re.I) for cell in cells)
    first = next((item for cell in table.cells[name].head(100) for item in cell if item is not None), "")
    return not isinstance(first, str | dict | bool)


def _row_ids(table: Table, names: list[str]) -> list[str]:
    """The column that names the rows, if one does."""
    unique = [name for name in filter(is_id, names) if not table.holds_lists(name) and table.cells[name].is_unique]
    return unique[:1] or [*filter(None, [headers.lookup("id", names)])]


def _named(names: Sequence[str] | None, offered: dict[str, list[str]]) -> list[str] | None:
    """The keys of `offered` that `names` stand for, if all of them are there."""
    found = [headers.lookup(name, list(offered)) for name in names or ()]
    return [name for name in found if name is not None] if found and None not in found else None


def _chosen(options: ReadOptions, offered: dict[str, list[str]], guessed: dict[str, list[str]]) -> dict[str, list[str]]:
    """The channels that `options` name among those `offered`, or else the `guessed` ones."""
    if named := _named(options.channels, offered):
        return {name: offered[name] for name in named}
    if options.channels and options.is_given("channels"):
        for name in options.channels:
            headers.resolve(name, list(offered), "--channels")
    # One column can go by any name, and hold lists of any number of channels. Several would have no sure order.
    if options.channels and len(options.channels) > 1 and len(guessed) != 1:
        absent = [name for name in options.channels if headers.lookup(name, list(offered)) is None]
        raise InputError(
            f"The model reads the channels {listed(options.channels)}, and the data has no {listed(absent)}. "
            "If they have other names, give those in the same order with --channels."
        )
    if not guessed:
        raise InputError(
            "Found no sequences. Give a row for each step, with an id and columns of numbers; or a row for each "
            "sequence, with numbered columns such as t0, t1, t2 or a list in 'values'. --channels names the columns."
        )
    return guessed
