"""Join any validation and test files to the data, and split its series by time into three parts."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.data.calendars.calendar import TRADING_DAYS, format_times, future_times, other_step
from seqarena.components.data.tables.canonical import COVARIATE, grouped, is_categorical, rows_by_id, stacked, taken
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.series import Series, encoded, series_of
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.forecast.reading.calendars.gaps import Calendar, with_absent_times, without_closed_rows
from seqarena.components.tasks.forecast.reading.covariates import broadcast_static
from seqarena.components.tasks.forecast.reading.ends import end_together, series_ends

_HELD_OUT = 0.15
MIN_TRAINING = 3
_STRIDE_ROWS = 24


class Timeline:
    """The data with any validation and test files after it. Each may continue its series, or repeat them and go on."""

    def __init__(self, data: Dataset, validation: Dataset | None, test: Dataset | None) -> None:
        self.data, self.frame, self.future = data, data.frame, data.future
        self.warnings: list[str] = []
        self.validation = None if validation is None else self._join(validation, "validation")
        self.test = None if test is None else self._join(test, "test")
        self.rows, self.series = rows_by_id(self.frame), series_of(self.frame)
        self.total: str | None = None
        """The series at whose times all the others are split, if they form a hierarchy."""

    def align(self, frame: pd.DataFrame, total: str) -> None:
        """Take over `frame`, which adds a hierarchy's upper series. Each file's part then begins at one time."""
        counts = [self.validation, self.test]
        ends = [
            max(one.time[-1 - sum(part.get(key, 0) for part in later if part)] for key, one in self.series.items())
            for later in (counts, counts[1:], [])
        ]
        self.frame, self.rows, self.series, self.total = frame, rows_by_id(frame), series_of(frame), total
        self.validation, self.test = (
            own and {key: one.steps_until(last) - one.steps_until(before) for key, one in self.series.items()}
            for own, before, last in zip(counts, ends, ends[1:], strict=False)
        )
        vars(self).pop("ends", None)

    def _join(self, later: Dataset, part: str) -> dict[str, int]:
        """Append a file, and return how many steps it gave each series. It replaces the `future` of those."""
        rows, ahead, unknown = _continuation(self.frame, self.data, later, part)
        added = {key: len(found) for key, found in rows_by_id(rows).items()}
        self.frame = broadcast_static(stacked([self.frame, rows]), self.data.roles.static_covariates or ())
        future = ahead if self.future is None else stacked([self.future[~self.future["id"].isin(added)], ahead])
        self.future = future if len(future) else None
        if unknown:
            self.warnings.append(
                f"Series of the {part} file with no history in the data are left out: {some(unknown)}."
            )
        return added

    @cached_property
    def ends(self) -> pd.DataFrame:
        return series_ends(self.frame)


def held_out_steps(length: int, horizon: int) -> int:
    """About 15% of a series, in whole horizons."""
    return horizon * max(round(_HELD_OUT * length / horizon), 1)


class Split:
    """The parts of each series. One that is too short for both held-out parts trains on all but a test file's rows."""

    def __init__(self, timeline: Timeline, horizon: int, test_size: float | None) -> None:
        self.timeline, self.horizon, self.test_size = timeline, horizon, test_size
        self.least = max(horizon, MIN_TRAINING)
        self.bounds: dict[str, tuple[int, int]] = {}
        """For each series, the step where validation starts and the step where the test starts."""
        too_short, common = [], {}
        for key, series in timeline.series.items():
            train, validation, _ = self._sizes(key)
            if timeline.validation is None and not self._can_train(series, train):
                too_short.append(key)
                train, validation = len(series) - (timeline.test or {}).get(key, 0), 0
            self.bounds[key] = (train, train + validation)
        if timeline.total is not None:
            self.bounds = self._at_times_of(timeline.total)
            common = {key: (start, end) for key, (start, end) in self.bounds.items() if start < end}
        elif timeline.validation is None and timeline.frame["time"].dtype.kind == "M" and end_together(timeline.ends):
            self.bounds |= (common := self._at_common_times())
        self.too_short = [key for key in too_short if key not in common]

    @property
    def validated(self) -> list[str]:
        return [key for key, (start, end) in self.bounds.items() if start < end]

    def parts(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The training, validation and test tables. A split that cannot be scored is refused, before any training."""
        if not self.validated:
            raise InputError(self._why_no_validation())
        pieces = [np.split(self.timeline.rows[key], bounds) for key, bounds in self.bounds.items()]
        train, validation, test = (taken(self.timeline.frame, np.concatenate(own)) for own in zip(*pieces, strict=True))
        for name, part in (("validation", validation), ("test", test)):
            if len(part) and part["value"].isna().all():
                raise InputError(
                    f"Every value in the {name} part is missing, so no forecast can be scored. "
                    "Remove empty rows from the end of the data, or change --test-size."
                )
        return train, validation, test

    def _why_no_validation(self) -> str:
        timeline, horizon = self.timeline, self.horizon
        if timeline.validation is not None:
            return f"--test-size {self.test_size:g} takes the whole validation file. Lower it, or give --test FILE."
        key = max(timeline.series, key=lambda name: len(timeline.series[name]))
        _, validation, test = self._sizes(key)
        needed, length = self.least + validation + test, len(timeline.series[key])
        if needed <= length:
            return "No series has a value in its training part: all before the held-out steps are missing."
        cures = ["--horizon"] * (horizon > 1) + ["--test-size"] * bool(test and not timeline.test)
        return (
            f"A horizon of {horizon} needs a series of at least {needed} steps ({self.least} to train on, "
            f"{validation} to validate and {test} to test), but the longest has {length}. "
            + (f"Lower {' or '.join(cures)}." if cures else "Give more data.")
        )

    def _at_common_times(self) -> dict[str, tuple[int, int]]:
        """Cut each series at the same times as the median series, if that leaves it enough to train on.

        One model may learn from all the series, so it must not be scored on one at times that it saw in another.
        """
        timeline, bounds = self.timeline, self.bounds
        if not (cuts := sorted((timeline.series[key].time[bounds[key][0]], key) for key in self.validated)):
            return {}
        first, median = cuts[len(cuts) // 2]
        last, common = timeline.series[median].time[bounds[median][1] - 1], {}
        has_test = timeline.test is None and bounds[median][1] < len(timeline.series[median])
        for key, series in timeline.series.items():
            end = series.steps_until(last) if has_test else len(series) - (timeline.test or {}).get(key, 0)
            if self._can_train(series, start := min(int(np.searchsorted(series.time, first)), end)):
                common[key] = (start, end)
        return common

    def _at_times_of(self, total: str) -> dict[str, tuple[int, int]]:
        """Cut every series where the `total` is cut. One that begins late still trains on its first few values."""
        before, last = (self.timeline.series[total].time[step - 1] for step in self.bounds[total])
        bounds = {}
        for key, series in self.timeline.series.items():
            first = int(np.argmax(~np.isnan(series.values)))
            start = max(series.steps_until(before), min(first + MIN_TRAINING, len(series)))
            bounds[key] = (start, max(start, series.steps_until(last)))
        return bounds

    def _can_train(self, series: Series, steps: int) -> bool:
        return steps >= self.least and not np.isnan(series.values[:steps]).all()

    def _sizes(self, key: str) -> tuple[int, int, int]:
        """The training, validation and test sizes of one series. The first is the remainder, and may be negative."""
        timeline, horizon, test_size = self.timeline, self.horizon, self.test_size
        length = len(timeline.series[key])
        if timeline.test is not None:
            test = timeline.test.get(key, 0)
        elif test_size is None:
            # The test must follow validation in time, and a given validation file is already the end of the data.
            test = 0 if timeline.validation is not None else held_out_steps(length, horizon)
        else:
            test = max(round(test_size * length), 1) if 0 < test_size < 1 else int(test_size)

        if timeline.validation is None:
            own = length if timeline.test is None else length - test
            spare = (length - test) // 2 // horizon * horizon  # validation never outgrows training
            validation = max(min(held_out_steps(own, horizon), spare), horizon)
        else:
            validation = timeline.validation.get(key, 0)
            if timeline.test is None:
                test = min(test, validation)
                validation -= test
        return length - validation - test, validation, test


def _continuation(
    frame: pd.DataFrame, data: Dataset, later: Dataset, part: str
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows of `later` that follow `frame`, the future of those series, and the ids that `frame` lacks."""
    rows = later.frame if later.future is None else stacked([later.frame, later.future])
    known = series_of(frame)
    for name, kind in data.roles.covariates:  # a later file cannot turn a column of numbers into one of words
        if is_categorical(rows[column := COVARIATE + name]) and not is_categorical(frame[column]):
            rows = rows.assign(**{column: encoded(rows[column], Covariate(name=name, kind=kind))})
    if rows["time"].dtype.kind != frame["time"].dtype.kind:
        raise InputError(f"One of the data and the {part} file has dates, the other step numbers. Use one kind.")
    if data.roles.id is None and later.roles.id is None and len(known) == rows["id"].nunique() == 1:
        rows = rows.assign(id=next(iter(known)))  # a lone series is named after its column, which may differ
    positions = rows_by_id(rows)
    is_numbered = later.roles.time is None and rows["time"].dtype.kind != "M"
    times, new = rows["time"].to_numpy(copy=True), np.zeros(len(rows), dtype=bool)
    for key, series in series_of(rows).items():
        if (past := known.get(key)) is None:
            continue
        own, given = positions[key], positions[key] < len(later.frame)
        if is_numbered and not np.array_equal(series.values[given][: len(past)], past.values, True):
            times[own] = past.time[-1] + np.arange(1, len(own) + 1)  # each file numbers its rows afresh
        if (after := times[own] > past.time[-1])[given].any():
            _require_continuation(past, times[own][after], data, part)
            new[own[after]] = True
    unknown = [key for key in positions if key not in known]
    if len(unknown) == len(positions):
        raise InputError(f"The {part} file has none of the data's series: it has {some(unknown)}, not {some(known)}.")
    if not new.any():
        key = next(key for key in positions if key in known)
        raise InputError(
            f"The {part} file has no time after the data's last ({format_times(known[key].time[-1:])[0]} for {key}). "
            "It must continue the series."
        )
    last_given = pd.Series(times[: len(later.frame)]).groupby(np.asarray(rows["id"])[: len(later.frame)]).max()
    rows = _on_calendar_of(frame, taken(rows.assign(time=times), new), data)
    limits = last_given.reindex(np.asarray(rows["id"]), fill_value=last_given.max()).to_numpy()
    given = (rows["time"].to_numpy() <= limits) | rows["value"].notna().to_numpy()
    return taken(rows, given), taken(rows, ~given), unknown


def _on_calendar_of(frame: pd.DataFrame, rows: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """`rows`, with a row for each step between them and `frame`. Without those a season would slip."""
    calendar = Calendar(data.frequency, data.own_frequencies)
    # It takes several rows to infer the stride of step numbers, and --fill also extends series that `rows` lacks.
    ends = np.concatenate([own[-_STRIDE_ROWS:] for own in rows_by_id(frame).values()])
    both = grouped(stacked([taken(frame, ends).assign(line=-1), without_closed_rows(rows, calendar, Diagnostics())]))
    both = with_absent_times(both, calendar, data.roles.fill, Diagnostics())
    if data.roles.aggregate:  # neither file's events cover the whole of a period that lies between them
        both["value"] = both["value"].mask(both["time"] < rows["time"].min())
    last = pd.Series(both["time"].where(both["line"] < 0, both["time"].min())).groupby(both["id"].factorize()[0])
    return taken(both, (both["time"] > last.transform("max")).to_numpy())


def _require_continuation(past: Series, times: NDArray[Any], data: Dataset, part: str) -> None:
    """Refuse `times` with a different step from `past`, or that follow a gap longer than `past` itself."""
    frequency, dated = data.own_frequencies.get(str(past.id), data.frequency), past.time.dtype.kind == "M"
    if (steps := other_step(times, frequency)) and not other_step(past.time, frequency) and not data.roles.fill:
        raise InputError(f"The times of the {part} file are {steps[0]} apart, and those of the data {steps[1]}.")
    if (dated and frequency in (None, TRADING_DAYS)) or future_times(past.time, frequency, 1)[0] >= times[0]:
        return
    if not data.roles.fill and future_times(past.time, frequency, len(past) + 1)[-1] < times[0]:
        ends, starts = format_times(np.array([past.time[-1], times[0]]))
        raise InputError(
            f"The series {past.id} ends at {ends}, too long before the {part} file resumes it at {starts}."
        )
