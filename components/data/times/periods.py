"""Give dates to the months, quarters and weeks of years that need not start in January.

ISO weeks and US (MMWR) weeks have a week 53 in different years.
"""

import calendar
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics

MONTHS_IN = {"year": 12, "half": 6, "quarter": 3, "month": 1, "period": 1}

_IN_ORDER = 0.75  # of the moves from row to row; the rest lead from one series or year to another
_FEWEST_MOVES = 5
_GROUPED = 0.6  # of the moves, at most, change the month where the rows of each month stand together
_JUNE = 6
# In both systems, week 1 starts on the day of this name that is nearest to the first day of the year.
_FIRST_DAYS = {"iso-weeks": "Mon", "us-weeks": "Sun"}

_WEEK_NAMES = {"iso-weeks": "ISO weeks, from Monday", "us-weeks": "US weeks, from Sunday"}
_WEEK_SIGNS = {"us-weeks": re.compile("(?i)epi|mmwr|cdc"), "iso-weeks": re.compile(r"(?i)iso|kw|woche|\d{4}-W\d\d")}
_WEEK_PLACES = 55  # from week 0 to week 54


@dataclass(frozen=True)
class Periods:
    """The periods of one unit in a column."""

    labels: pd.DataFrame
    """A row for each distinct label, with its `text` and the fields of `Label`."""
    codes: np.ndarray
    """The place in `labels` of each row of the file, in the file's order."""
    column: str

    @property
    def is_fiscal(self) -> bool:
        return bool(self.labels["is_fiscal"].any())

    @property
    def spans(self) -> bool:
        return bool(self.labels["spans"].all())

    def fitting_starts(self, parts: np.ndarray, count: int) -> list[int]:
        """The parts, from 1 to `count`, at which the year can start if the rows are in order of time, either way.

        All of them, if the rows are in no such order. `parts` has each label's calendar month or week.
        """
        years, starts = self.labels["year"].to_numpy(), np.arange(1, count + 1)
        if len(np.unique(parts)) < 3:
            return list(starts.tolist())
        ranks = [np.unique(years * count + (parts - start) % count, return_inverse=True)[1] for start in starts]
        orders = [self.codes]
        # A table with a column for each month lists all its Aprils, and then all its Mays.
        if np.count_nonzero(np.diff(parts[self.codes])) <= _GROUPED * np.count_nonzero(np.diff(self.codes)):
            orders.append(self.codes[np.argsort(years[self.codes], kind="stable")])
        for codes in orders:
            moves = pd.Series(codes[:-1] * len(years) + codes[1:])[codes[:-1] != codes[1:]].value_counts()
            before, after = np.divmod(moves.index.to_numpy(), len(years))
            strides = np.array([rank[after] - rank[before] for rank in ranks])
            scores = np.maximum((strides == 1) @ moves.to_numpy(), (strides == -1) @ moves.to_numpy())
            if scores.max() >= max(_IN_ORDER * moves.sum(), _FEWEST_MOVES):
                # Numbers sorted as text, 1, 10, 11, 12, 2, never go from December to January.
                passes_new_year = (years[before] == years[after]) & (
                    np.abs(parts[before] - parts[after]) == np.ptp(parts)
                )
                if scores[0] == scores.max() or passes_new_year.any():
                    return list(starts[scores == scores.max()].tolist())
        return list(starts.tolist())

    def first_years(self, start: int, options: ReadOptions) -> np.ndarray:
        """The calendar year in which each label's year starts."""
        by_end = start > 1 and _label(start, options) == "end"
        return np.asarray(self.labels["year"] - (~self.labels["spans"] & by_end))

    def refusal(self, start: int | None = None) -> InputError:
        """For years whose dates only the user knows. `start` is the month that the rows' order shows."""
        example = quoted(self.labels["text"].iloc[0])
        if start is None:
            return InputError(
                f"The times in '{self.column}', such as {example}, are parts of fiscal years, and the file does not "
                "say in which month those start. Name it, as in --fiscal-start April, or --fiscal-start January for "
                "calendar years."
            )
        name, usual = calendar.month_name[start], _label(start, ReadOptions())
        other = "start" if usual == "end" else "end"
        return InputError(
            f"The years in '{self.column}' run from {name}, as fiscal years do, so {example} may lie in either of two "
            f"calendar years. Give --fiscal-start {start}, which takes a year to be named for the one in which it "
            f"{usual}s; add --fiscal-label {other} if it is named for the one in which it {other}s."
        )

    def note_dates(self, times: np.ndarray, start: int, options: ReadOptions, diagnostics: Diagnostics) -> None:
        reading = f"Read {quoted(self.labels['text'].iloc[0])} as {times[0].astype('datetime64[D]')}"
        naming = f", named for the year of their {_label(start, options)}; --fiscal-label changes that"
        diagnostics.notes.append(
            f"{reading}, in years from {calendar.month_name[start]}{naming if start > 1 and not self.spans else ''}."
        )


def date_periods(
    periods: Periods, unit: str, options: ReadOptions, diagnostics: Diagnostics
) -> tuple[np.ndarray, bool]:
    """The first day of each label's period, and whether that depends on --fiscal-start."""
    labels, start = periods.labels, options.fiscal_start
    months = (labels["number"].to_numpy() - 1) * MONTHS_IN[unit] + 1
    fitting = periods.fitting_starts(months, 12)
    wraps = 1 not in fitting
    shown = next(month for month in fitting if month in months) if wraps else None
    if wraps and start not in (None, 1, *fitting):
        raise InputError(
            f"The years in '{periods.column}' run from {calendar.month_name[shown or 1]} in the file, which "
            f"--fiscal-start {start} contradicts. Give --fiscal-start {shown}."
        )
    if start is None and unit != "year" and (periods.is_fiscal or wraps) and not (wraps and periods.spans):
        raise periods.refusal(shown)
    if unit == "month" and start not in (1, *fitting) and not (periods.is_fiscal or wraps):
        start = None  # the rows show that these are calendar years
    first = start or shown or 1
    # April and the 4 of 4, 5, ... 12, 1 are calendar months. Q1 and period 1 count from the start of the year.
    elapsed = (months - first) % 12 if unit == "month" or wraps else months - 1
    times = ((periods.first_years(first, options) - 1970) * 12 + first - 1 + elapsed).astype("datetime64[M]")
    if start or shown:
        periods.note_dates(times, first, options, diagnostics)
    elif periods.is_fiscal:
        diagnostics.notes.append(
            f"Dated the year {quoted(labels['text'].iloc[0])} {times[0]}-01; --fiscal-start names its first month."
        )
    return times, start is not None


def _label(start: int, options: ReadOptions) -> str:
    """Which calendar year names a fiscal one. By default, that which holds most of it."""
    return options.fiscal_label or ("end" if start > _JUNE else "start")


def number_weeks(periods: Periods) -> np.ndarray:
    """Each label's place in time, from 1."""
    weeks = periods.labels["number"].to_numpy() + 1
    first = periods.fitting_starts(weeks, _WEEK_PLACES)[0]
    places = periods.labels["year"].to_numpy() * _WEEK_PLACES + (weeks - first) % _WEEK_PLACES
    return np.asarray(np.unique(places, return_inverse=True)[1] + 1)


def date_weeks(periods: Periods, options: ReadOptions, diagnostics: Diagnostics) -> tuple[np.ndarray, str]:
    """The first day of each label's week, and the system that numbers them, as --date-format names it."""
    weeks, start = periods.labels["number"].to_numpy(), options.fiscal_start
    fitting = periods.fitting_starts(weeks + 1, _WEEK_PLACES)
    if 1 not in fitting:  # calendar weeks, in a season such as week 40 to week 39
        first = next(place - 1 for place in fitting if place - 1 in weeks)
        shown = int(np.clip(round((first - 1) * 12 / 52) + 1, 2, 12))
        if start is None and not periods.spans:
            raise periods.refusal(shown)
        years, month = periods.first_years(start or shown, options) + (weeks < first), 1
    elif start is None and periods.is_fiscal:
        raise periods.refusal()
    else:
        years, month = periods.first_years(start or 1, options), start or 1
    readings = {system: _first_days(years, month, weeks, system) for system in _FIRST_DAYS}
    system = options.date_format if options.date_format in _FIRST_DAYS else _week_system(periods, readings)
    if start:
        periods.note_dates(readings[system], start, options, diagnostics)
    if system != options.date_format:
        other = next(name for name in _FIRST_DAYS if name != system)
        diagnostics.notes.append(
            f"Read {quoted(periods.labels['text'].iloc[0])} as {readings[system][0]} ({_WEEK_NAMES[system]}); "
            f"--date-format {other} changes that."
        )
    return readings[system], system


def _first_days(years: np.ndarray, month: int, weeks: np.ndarray, system: str) -> np.ndarray:
    """NaT for a week that its year does not have."""

    def week_one(year: np.ndarray) -> np.ndarray:
        first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]")
        return np.asarray(np.busday_offset(first - 3, 0, roll="forward", weekmask=_FIRST_DAYS[system]))

    days = week_one(years) + 7 * (weeks - 1)
    return np.where((weeks > 0) & (days < week_one(years + 1)), days, np.datetime64("NaT"))


def _week_system(periods: Periods, readings: dict[str, np.ndarray]) -> str:
    """Of the systems that have all these weeks: the one that the file names, else the one that leaves no gap."""
    possible = [system for system, days in readings.items() if not np.isnat(days).any()]
    if not possible:
        odd = periods.labels["text"][np.isnat(readings["iso-weeks"])]
        raise InputError(
            f"The weeks in '{periods.column}' are neither ISO nor US weeks: see {quoted(odd.iloc[0])}. "
            "--date-format steps numbers them in order of time, with no dates."
        )
    written = f"{periods.column} {periods.labels['text'].iloc[0]}"
    named = [system for system, sign in _WEEK_SIGNS.items() if system in possible and sign.search(written)]
    gapless = [system for system in possible if (np.diff(np.unique(readings[system])).astype(int) == 7).all()]
    return [*named, *gapless, *possible][0]
