"""Public holidays as known covariates, which are computed from the times."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import listed, quoted
from seqarena.components.data.calendars.calendar import NANOSECONDS, mean_step, split_alias
from seqarena.components.data.calendars.opening_times import DAY, to_local
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.headers import lookup
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.spec import Covariate, Holidays

_MONTH = mean_step("MS")


def fit_holidays(
    country: str | None, data: Dataset, times: NDArray[Any], diagnostics: Diagnostics
) -> tuple[Covariate, ...]:
    """The covariates that --holidays adds to `data`, scaled on the `times` of its training part."""
    if country is None:
        return ()
    country = _checked(country)
    if times.dtype.kind != "M":
        raise InputError("--holidays needs dates, and the rows have only step numbers. Name their column with --time.")
    # Only times within a day are converted to UTC by the reader.
    timezone = data.roles.timezone if (times.view(np.int64) % DAY).any() else None
    rules, *others = (_rules(country, one, timezone) for one in {data.frequency, *data.own_frequencies.values()})
    if any(other != rules for other in others):
        raise InputError("--holidays needs series of one frequency, and these have several. Run each on its own.")
    covariates = []
    for name, rule in rules.items():
        counts = count_holidays(rule, times)
        covariates.append(
            Covariate(
                name=_unused(name, [own for own, _ in data.roles.covariates]),
                kind="known",
                centre=float(counts.mean()),
                scale=float(counts.std()) or 1.0,
                bounds=(float(counts.min()), float(counts.max())),
                holidays=rule,
            )
        )
    names = listed([one.name for one in covariates])
    diagnostics.notes.append(f"The public holidays of {country} are computed from the times, and known as {names}.")
    if not any(one.centre for one in covariates):
        diagnostics.warnings.append(f"The training part has no public holiday of {country}, so they teach nothing.")
    return tuple(covariates)


def count_holidays(rule: Holidays, times: NDArray[Any]) -> NDArray[np.float64]:
    """The number of public holidays in the step at each of `times`. NaN for step numbers."""
    if times.dtype.kind != "M" or not len(times):
        return np.full(len(times), np.nan)
    starts = (to_local(times, rule.timezone) if rule.timezone else times).astype(f"datetime64[{rule.unit}]")
    starts, ends = ((starts + shift).astype("datetime64[D]") for shift in (rule.offset, rule.offset + rule.length))
    years = range(starts.min().item().year, ends.max().item().year + 1)
    days = np.concatenate([_days(rule.country, year) for year in years])
    return np.asarray(np.searchsorted(days, ends) - np.searchsorted(days, starts), dtype=np.float64)


def with_holidays(
    known: NDArray[np.float64], covariates: Sequence[Covariate], times: NDArray[Any]
) -> NDArray[np.float64]:
    """The known `covariates` at `times`, with the holidays filled in. Without dates, no step stands out."""
    known = known[: len(times)].copy()
    for column, one in zip(known.T, covariates, strict=True):
        if one.holidays:
            column[:] = np.nan_to_num(count_holidays(one.holidays, times), nan=round(one.centre))
    return known


@lru_cache(maxsize=1024)
def _days(country: str, year: int) -> NDArray[np.datetime64]:
    from holidays import country_holidays  # only a model with holidays pays for the import

    code, _, subdivision = country.partition("-")
    found = country_holidays(code, subdiv=subdivision or None, years=year)
    return np.array(sorted(day for day in found if day.year == year), dtype="datetime64[D]")


def _checked(country: str) -> str:
    """`country` as the `holidays` package spells it."""
    from holidays import country_holidays
    from holidays.registry import EntityLoader

    code, _, part = country.strip().partition("-")
    codes = list(EntityLoader.get_country_codes())
    if code.upper() not in codes:
        raise InputError(
            f"--holidays does not know the country {quoted(country)}. Give its ISO 3166 code, such as US or DE, or "
            "that of a part of it, such as US-CA."
        )
    if not part:
        return code.upper()
    parts = country_holidays(code.upper()).subdivisions
    if (found := next((one for one in parts if one.casefold() == part.casefold()), None)) is None:
        hint = suggest(part.upper(), parts) if parts else "Give the country alone."
        raise InputError(f"--holidays does not know {quoted(part)} as a part of {code.upper()}. {hint}")
    return f"{code.upper()}-{found}"


def _rules(country: str, frequency: str | None, timezone: str | None) -> dict[str, Holidays]:
    """Each covariate's name and rule, for steps of `frequency`."""
    if frequency is None or mean_step(frequency) < 2 * DAY:
        return {"holidays": Holidays(country=country, timezone=timezone)}
    step, unit = mean_step(frequency), split_alias(frequency)[1]
    if round(step / _MONTH) >= 12:
        raise InputError("--holidays needs steps shorter than a year, since every year has the same holidays.")
    if unit in NANOSECONDS or unit == "B" or unit.startswith("SM"):
        # Files date a week by its first day or by its last, and do not say which. So the models get both.
        days = round(step / DAY)
        return {
            "holidays": Holidays(country=country, length=days),
            "holidays_before": Holidays(country=country, offset=1 - days, length=days),
        }
    months = round(step / _MONTH)
    return {"holidays": Holidays(country=country, unit="M", offset=(1 - months) * unit.endswith("E"), length=months)}


def _unused(name: str, taken: Collection[str]) -> str:
    return name if lookup(name, [*taken]) is None else _unused(f"public_{name}", taken)
