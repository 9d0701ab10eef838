"""Dating numbered weeks. ISO weeks and US (MMWR) weeks have a week 53 in different years."""

import re

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.data.times.fiscal import Periods

# In both systems, week 1 starts on the day of this name that is nearest to the first day of the year.
FIRST_DAYS = {"iso-weeks": "Mon", "us-weeks": "Sun"}

_NAMES = {"iso-weeks": "ISO weeks, from Monday", "us-weeks": "US weeks, from Sunday"}
_SIGNS = {"us-weeks": re.compile("(?i)epi|mmwr|cdc"), "iso-weeks": re.compile(r"(?i)iso|kw|woche|\d{4}-W\d\d")}
_PLACES = 55  # from week 0 to week 54


def number_weeks(periods: Periods) -> np.ndarray:
    """Each label's place in time, from 1."""
    weeks = periods.labels["number"].to_numpy() + 1
    first = periods.fitting_starts(weeks, _PLACES)[0]
    places = periods.labels["year"].to_numpy() * _PLACES + (weeks - first) % _PLACES
    return np.asarray(np.unique(places, return_inverse=True)[1] + 1)


def date_weeks(periods: Periods, options: ReadOptions, diagnostics: Diagnostics) -> tuple[np.ndarray, str]:
    """The first day of each label's week, and the system that numbers them, as --date-format names it."""
    weeks, start = periods.labels["number"].to_numpy(), options.fiscal_start
    fitting = periods.fitting_starts(weeks + 1, _PLACES)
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
    readings = {system: _first_days(years, month, weeks, system) for system in FIRST_DAYS}
    system = options.date_format if options.date_format in FIRST_DAYS else _system(periods, readings)
    if start:
        periods.say_dated(readings[system], start, options, diagnostics)
    if system != options.date_format:
        other = next(name for name in FIRST_DAYS if name != system)
        diagnostics.notes.append(
            f"Read {quoted(periods.labels['text'].iloc[0])} as {readings[system][0]} ({_NAMES[system]}); "
            f"--date-format {other} changes that."
        )
    return readings[system], system


def _first_days(years: np.ndarray, month: int, weeks: np.ndarray, system: str) -> np.ndarray:
    """NaT for a week that its year does not have."""

    def week_one(year: np.ndarray) -> np.ndarray:
        first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]")
        return np.asarray(np.busday_offset(first - 3, 0, roll="forward", weekmask=FIRST_DAYS[system]))

    days = week_one(years) + 7 * (weeks - 1)
    return np.where((weeks > 0) & (days < week_one(years + 1)), days, np.datetime64("NaT"))


def _system(periods: Periods, readings: dict[str, np.ndarray]) -> str:
    """Of the systems that have all these weeks: the one that the file names, else the one that leaves no gap."""
    possible = [system for system, days in readings.items() if not np.isnat(days).any()]
    if not possible:
        odd = periods.labels["text"][np.isnat(readings["iso-weeks"])]
        raise InputError(
            f"The weeks in '{periods.column}' are neither ISO nor US weeks: see {quoted(odd.iloc[0])}. "
            "--date-format steps numbers them in order of time, with no dates."
        )
    written = f"{periods.column} {periods.labels['text'].iloc[0]}"
    named = [system for system, sign in _SIGNS.items() if system in possible and sign.search(written)]
    gapless = [system for system in possible if (np.diff(np.unique(readings[system])).astype(int) == 7).all()]
    return [*named, *gapless, *possible][0]
