"""The time of each row of a table, and the rows that are set aside for having none of their own."""

from calendar import month_name
from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, flag, quoted
from seqarena.components.data.calendars.calendar import mean_step
from seqarena.components.data.calendars.opening_times import DAY
from seqarena.components.data.columns.periods import column_labels, finest_rows, numbering_of, periods_in_a_year
from seqarena.components.data.columns.times import AS_WRITTEN, read_times
from seqarena.components.data.tables.dataset import NO_FREQUENCY, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table, too_many
from seqarena.components.data.times.period_labels import Unit
from seqarena.components.data.times.periods import Periods, date_periods, date_weeks, number_weeks

_UNIT_OF_COUNT: dict[int, Unit] = {2: "half", 4: "quarter", 12: "period"}
_USES = {
    "fiscal_start": "it dates the parts of fiscal years, and these times are calendar dates or step numbers",
    "fiscal_label": "it goes with --fiscal-start, for fiscal years that are named by one number",
}


class RowTimes:
    """Reads the times in some `columns` of a table.

    Attributes:
        table: The rows that have a time.
        times: Theirs, as datetime64[ns] or step numbers; None if there are no `columns`.
        options: With the `date_format` that the file settled, which a later, shorter file may not show.
    """

    def __init__(self, table: Table, columns: list[str], options: ReadOptions, diagnostics: Diagnostics) -> None:
        self.table, self.columns, self.options, self.diagnostics = table, columns, options, diagnostics
        self._numbering: str | None = None
        self._used_fiscal_start = False
        self.times = self._read() if columns else None
        for option, use in _USES.items():
            if options.is_given(option) and not self._used_fiscal_start:
                raise InputError(
                    f"{flag(option)} does nothing here: {use}. Leave it out, or name the columns of the year and its "
                    "part, as in --time year,period."
                )
        self.options = options.model_copy(update={"date_format": options.date_format or self._numbering})

    def _read(self) -> np.ndarray:
        if (found := column_labels(self.table, self.columns, self.options, self.diagnostics)) is not None:
            times = self._from_labels(*found)
            if len(self.columns) <= 2:
                return times
            # A day, and perhaps an hour, within a month whose calendar year is settled.
            index, (year, month) = pd.DatetimeIndex(times), self.columns[:2]
            self.table = replace(self.table, cells=self.table.cells.assign(**{year: index.year, month: index.month}))
            return self._from_cells(self.diagnostics)
        times = self._from_cells(messages := Diagnostics(warnings=self.diagnostics.warnings))
        if len(self.columns) == 1 and (months := self._fiscal_months(times)):
            dates, self._used_fiscal_start = date_periods(months, "month", self.options, self.diagnostics)
            times = dates.astype(times.dtype)[months.codes]
        if not self._used_fiscal_start:
            self.diagnostics.notes += messages.notes
        return times

    def _from_cells(self, diagnostics: Diagnostics) -> np.ndarray:
        options = self.options
        form = None if numbering_of(options) else options.date_format
        # An event belongs to the day on which it happened there, not in UTC.
        step = options.frequency if options.aggregate and options.frequency != NO_FREQUENCY else None
        zone = options.timezone or (AS_WRITTEN if step and mean_step(step) >= DAY else None)
        return self._keep(*read_times(self.table, self.columns, form, diagnostics, zone))

    def _keep(self, values: np.ndarray, readable: np.ndarray) -> np.ndarray:
        """Set aside the rows whose time is not `readable`, and return the `values` of the rest."""
        if readable.all():
            return values
        bad = self.table.where(~readable)
        if too_many(len(bad), len(self.table)):
            raise InputError(
                f"Cannot read the times in '{','.join(self.columns)}' on "
                f"{at_lines(bad.lines, bad.text(self.columns[0]))}. "
                "Choose another column with --time, or say how they are written, as in --date-format %d/%m/%Y."
            )
        self.diagnostics.set_aside(bad.lines, "with no readable time", bad.text(self.columns[0]))
        self.table = self.table.where(readable)
        return np.asarray(values[readable])

    def _fiscal_months(self, times: np.ndarray) -> Periods | None:
        """Months that were read as dates, if their years may be fiscal, as in Apr-18 ... Dec-18, Jan-18.

        A spreadsheet turns such labels into whole dates, which are taken as fiscal only if their order shows it.
        """
        if times.dtype.kind != "M" or not len(times) or (times != times.astype("datetime64[M]")).any():
            return None
        codes = pd.factorize(times)[0]
        rows = np.unique(codes, return_index=True)[1]
        index, texts = pd.DatetimeIndex(times[rows]), self.table.text(self.columns[0]).iloc[rows]
        labels = pd.DataFrame({"text": texts.to_numpy(), "year": index.year, "number": index.month})
        months = Periods(labels.assign(is_fiscal=False, spans=False), codes, self.columns[0])
        have_no_day = (texts.str.count(r"\d+|[^\W\d_]+") == 2).all()
        wraps = 1 not in months.fitting_starts(index.month.to_numpy(), 12)
        return months if wraps or (self.options.fiscal_start and have_no_day) else None

    def _from_labels(self, labels: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
        codes, count = self._keep(codes, codes >= 0), None
        if (numbered := labels["unit"] == "period").any():
            count = periods_in_a_year(self.table, self.columns, labels.iloc[codes], self.options)
            labels.loc[numbered, "unit"] = "week" if count >= 52 else _UNIT_OF_COUNT.get(count, "period")
            labels.loc[numbered & ~labels["number"].between(1, count) & (count < 52), "unit"] = "year"
        if labels["unit"].nunique() > 1:
            finest = finest_rows(self.table, self.columns, labels.iloc[codes], self.options, self.diagnostics)
            self.table, codes = self.table.where(finest), codes[finest]
        times = np.zeros(len(codes), "datetime64[ns]")
        for unit in labels["unit"].iloc[np.unique(codes)].unique():
            rows = (labels["unit"] == unit).to_numpy()[codes]
            places, distinct = pd.factorize(codes[rows])
            periods = Periods(labels.iloc[distinct], places, ",".join(self.columns[:2]))
            dates, numbering, used = self._dated(periods, unit, count)
            self._numbering = self._numbering or numbering
            self._used_fiscal_start |= used
            if dates.dtype.kind != "M":
                times = times.view(np.int64)
            times[rows] = dates[places]
        return self._keep(times, ~pd.isna(times))

    def _dated(self, periods: Periods, unit: str, count: int | None) -> tuple[np.ndarray, str | None, bool]:
        """Each label's time, the numbering to remember, and whether --fiscal-start had a say."""
        labels, options, diagnostics = periods.labels, self.options, self.diagnostics
        if unit == "week":
            if options.date_format == "steps":
                return number_weeks(periods), None, False
            return *date_weeks(periods, options, diagnostics), options.fiscal_start is not None
        if unit == "period" and count != 12:
            # Counted from year 0, so that a later file numbers the same period alike.
            steps = np.asarray(labels["year"] * count + labels["number"] - 1)
            diagnostics.notes.append(
                f"A year has {count} periods, whose dates the file does not give, so they are steps: "
                f"{quoted(labels['text'].iloc[0])} is {steps[0]}, which is {count} × year + period − 1."
            )
            return steps, f"{count}-periods", False
        if unit not in ("month", "period") or labels["is_named"].any():
            times, used = date_periods(periods, unit, options, diagnostics)
            return times, f"{count}-periods" if count else None, used
        # Twelve numbers count from January or from the start of the fiscal year. The rows keep their order either way.
        fitting = periods.fitting_starts(labels["number"].to_numpy(), 12)
        is_shifted = options.fiscal_start not in (None, 1)
        would_reorder = is_shifted and len(self.columns) > 1 and options.fiscal_start not in fitting
        counts_periods = 1 in fitting and (unit == "period" or would_reorder)
        numbering = numbering_of(options) or ("12-periods" if counts_periods else "calendar-months")
        times, used = date_periods(periods, "period" if numbering == "12-periods" else "month", options, diagnostics)
        if not numbering_of(options) and counts_periods:
            other = "--date-format calendar-months makes it January" if is_shifted else "--fiscal-start names another"
            diagnostics.notes.append(f"Took period 1 as {month_name[options.fiscal_start or 1]}; {other}.")
        return times, numbering if used or count else None, used
