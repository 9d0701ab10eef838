"""Recognise and check a table of series, and find the series to forecast in one. `reading/` builds the table."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core.layout import Check, Confidence, Layout
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time, start_column, time_headers
from seqarena.components.data.columns.tags import guess_tags
from seqarena.components.data.columns.texts import guess_text
from seqarena.components.data.files.file import DataFile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.canonical import COVARIATE, is_categorical
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.reading.reader import read_table
from seqarena.components.tasks.forecast.reading.builder import read_series
from seqarena.components.tasks.forecast.reading.instances import new_instances, series_instances, whole_series
from seqarena.components.tasks.forecast.reading.missing_values import MissingValues

_MOSTLY_OBSERVED = 0.5
_MOSTLY_DISTINCT = 0.9


class ForecastLayout(Layout):
    """`id` (str, perhaps categorical), `time` (datetime64, or int64 steps) and `value` (float64, NaN where missing).

    Rows are sorted by time within each series, and series are in order of first appearance. A row that fills a gap
    has `line` 0. Each covariate has a column `covariate:NAME`, of float64 or of categorical words.
    With --weight there is a column `weight`.
    """

    options = frozenset(
        {
            *("target", "time", "id", "missing", "decimal"),
            *("known_covariates", "past_covariates", "static_covariates", "confirm_known", "holidays", "weight"),
            *("frequency", "aggregate", "fill", "fiscal_start", "fiscal_label", "date_format", "timezone"),
            *("horizon", "season", "transform", "hierarchy"),
        }
    )
    purpose = "forecasting"
    subject = "series"
    by_row = False

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        target = headers.lookup(options.target, table.columns)
        if options.aggregate and (options.time or guess_time(profile, [])):
            return Confidence.OPTIONS
        names_series = options.time or options.id or (options.covariates and guess_time(profile, []))
        if names_series and not _is_plainly_text(table, profile, options, target):
            return Confidence.OPTIONS
        lists = [name for name, column in profile.items() if column.kind == "list" or column.holds_number_lists]
        value_names = headers.VALUE if start_column(profile) else headers.VALUE[1:]
        if time_headers(profile) or headers.called(lists, value_names):
            return Confidence.HEADERS
        has_values = any(target in (None, name) for name in profile.measures())
        # A target that is no column may be a list of them, as the series of a wide table are given.
        if has_values or (options.target and target is None) or guess_time(profile, [target] if target else []):
            return Confidence.POSSIBLE
        return Confidence.NONE

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        return read_series(table, profile, options, diagnostics)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        roles, frame, not_null = dataset.roles, dataset.frame.copy(deep=False), "ExpectColumnValuesToNotBeNull"
        if roles.fill == "missing":  # the user has said what the times with no row mean, however many they are
            frame["value"] = frame["value"].where(frame["line"] > 0, 0.0)
        # A canonical table is sorted, so rows with the same id and time are adjacent.
        ids, times = frame["id"].factorize()[0], frame["time"].to_numpy()
        frame["repeated"] = np.append(False, (ids[1:] == ids[:-1]) & (times[1:] == times[:-1]))
        observed = f"must have a value in at least {_MOSTLY_OBSERVED:.0%} of rows"
        checks = [
            Check(roles.target, observed, not_null, "value", {"mostly": _MOSTLY_OBSERVED}),
            _finite(roles.target, "value"),
            Check(roles.time, "must have a time in every row", not_null, "time"),
            Check.holds(roles.time, "repeated", "must not repeat a time within a series", value=False),
        ]
        for name, _ in roles.covariates:
            if trains:  # most rows may be blank, as in a column of holiday names
                one_row = {"mostly": 0.5 / len(frame)}
                checks.append(Check(name, "must have a value in some row", not_null, COVARIATE + name, one_row))
            if not is_categorical(frame[COVARIATE + name]):
                checks.append(_finite(name, COVARIATE + name))
        return frame, checks

    def are_instances(self, records: Iterable[object]) -> bool:
        first = next(iter(records), None)
        if not isinstance(first, dict):
            return False
        if first.keys() == {"id"}:
            return True
        return isinstance(first.get("values"), list) and not headers.called(first, headers.START)

    def from_records(self, records: list[Any], options: ReadOptions) -> list[object]:
        instances = MissingValues(options, found := Diagnostics()).blank_records(records)
        Diagnostics(found.notes[:1], found.warnings[:1]).emit()
        return instances

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        dataset = read_table(table, options, "forecast")
        diagnostics.notes += dataset.notes
        diagnostics.warnings += dataset.warnings
        parts = (dataset.frame, dataset.roles, dataset.future)
        return [*series_instances(*parts), *new_instances(*parts)]

    def grouped_instances(
        self, file: DataFile, trained: Roles, diagnostics: Diagnostics
    ) -> Iterator[list[object]] | None:
        return whole_series(file, trained, diagnostics)


def _finite(name: str | None, column: str) -> Check:
    bounds = {"min_value": -sys.float_info.max, "max_value": sys.float_info.max}
    return Check(name, "must hold finite numbers", "ExpectColumnValuesToBeBetween", column, bounds)


def _is_plainly_text(table: Table, profile: ColumnProfile, options: ReadOptions, target: str | None) -> bool:
    """Whether a table is text although --time or --id was given. Series with a column of remarks are not."""
    named = [
        name for names in (options.time, options.id, options.group) if names for name in (names, *names.split(","))
    ]
    taken = [target, *(headers.lookup(name, table.columns) for name in named)]
    numbers = [name for name in profile.measures() if name not in taken[1:]]
    values = [name for name in numbers if target in (None, name)]
    if "," in (options.text_column or "") or (not values and guess_tags(table, profile)):
        return True
    if (text := guess_text(profile, taken)) is None or (profile[text].kind != "prose" and not options.text_column):
        return False
    if not values:
        return not headers.called(profile.of_kind("list"), headers.VALUE)
    is_writing = headers.is_called(text, headers.TEXT[:2]) or bool(options.text_column)
    if ids := headers.lookup_all(options.id or "", table.columns)[0]:
        if len(table) > 1 and table.combinations(ids)[0].max() + 1 > _MOSTLY_DISTINCT * len(table):
            return True  # a series has several rows
    elif profile[text].filled > _MOSTLY_DISTINCT and profile[text].distinct > len(profile[text].sample) / 2:
        labels = [name for name in profile.of_kind("word", "prose") if name != text and name not in taken]
        if is_writing or (target is None and headers.called(labels, headers.LABEL)):
            return True
    return is_writing and all(
        profile[name].could_be_label and headers.is_called(name, headers.LABEL) for name in values
    )
