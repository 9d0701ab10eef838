"""Leave one row for each series and time: combine a log of events by period, and refuse any other repeated time."""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.calendars import calendar
from seqarena.components.data.calendars.calendar import format_times, mean_step
from seqarena.components.data.calendars.opening_times import DAY, to_local
from seqarena.components.data.tables.canonical import COVARIATE, WEIGHT, is_categorical, taken
from seqarena.components.data.tables.dataset import NO_FREQUENCY, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, too_many
from seqarena.components.tasks.forecast.reading.calendars.frequency import Times, infer_frequency
from seqarena.components.tasks.forecast.reading.calendars.gaps import AGGREGATE_HINT, MAX_ADDED_ROWS

_ONE_DAY = np.timedelta64(1, "D")
_SURELY_SOME = 4  # events to be expected in a stretch, for none at all to mean that the log does not cover it


def aggregated(frame: pd.DataFrame, options: ReadOptions, diagnostics: Diagnostics) -> pd.DataFrame:
    """The sorted table with the rows of each period combined. Covariates get their mean, or their last word."""
    frequency = _frequency(frame, options)
    if frequency is not None:
        try:
            frame = _in_periods(frame, frequency, options.timezone, diagnostics)
        except (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta, OverflowError):
            years = f"{calendar.FIRST_YEAR} to {calendar.LAST_YEAR}"
            raise InputError(f"Steps of {frequency} reach outside the years {years}. Give a shorter one.") from None
    groups = frame.groupby([frame["id"].factorize()[0], frame["time"].to_numpy()], sort=False)
    combined = taken(frame, groups.head(1).index.to_numpy())
    has_values = groups["value"].count().to_numpy() > 0
    combined["value"] = np.where(has_values, groups["value"].agg(options.aggregate), np.nan)
    for column in (name for name in frame if name.startswith(COVARIATE) or name == WEIGHT):
        combined[column] = groups[column].agg("last" if is_categorical(frame[column]) else "mean").array
    are_ones = options.aggregate == "count" and len(combined) == len(frame) > 2
    if are_ones and (frequency is None or (np.rint(Times.of(combined).steps(frequency)) == 1).all()):
        raise InputError(
            "Every step has exactly one row, so --aggregate count would give only ones. If the rows hold counts "
            "already, give --aggregate sum and their column as --target."
        )
    diagnostics.notes.append(
        f"Took the {options.aggregate} of {counted(len(frame), 'row')} in each step of their series."
    )
    return combined


def _frequency(frame: pd.DataFrame, options: ReadOptions) -> str | None:
    """The length of a period. None if the rows that share a time are all there is to combine."""
    if frame["time"].dtype.kind != "M" or options.frequency == NO_FREQUENCY:
        return None
    distinct: np.ndarray = np.unique(frame["time"].to_numpy())
    if options.frequency is None:
        is_dense = len(distinct) <= 0.8 * len(frame)
        if not is_dense and not frame.duplicated(["id", "time"]).any():
            raise InputError("No time is repeated, so --aggregate needs the length of a step, as in --frequency D.")
        found = infer_frequency(Times(distinct, np.zeros(1, np.int64)), options)
        if found is None or (not is_dense and mean_step(found) < np.median(np.diff(distinct.view(np.int64))) / 1.5):
            raise InputError("The times are uneven, so --aggregate needs the length of a step, as in --frequency D.")
        return None
    gaps: np.ndarray = np.diff(distinct.view(np.int64))
    step = mean_step(options.frequency)
    if len(gaps) and gaps.min() > step:
        are_dates = step < DAY and len(gaps) > 1 and not (gaps % DAY).any()
        if are_dates or calendar.other_step(distinct, options.frequency, sparse=True):
            raise InputError(
                f"The frequency '{options.frequency}' is finer than the file's times, and --aggregate cannot divide "
                "a row. Give a longer step with --frequency."
            )
    if (steps := gaps.sum(dtype=float) / step) > MAX_ADDED_ROWS:
        raise InputError(f"The times span {steps:,.0f} steps of {options.frequency}. Give a longer --frequency.")
    return options.frequency


def _in_periods(frame: pd.DataFrame, frequency: str, zone: str | None, diagnostics: Diagnostics) -> pd.DataFrame:
    """Each row at its period's time, as pandas labels it, less the periods that the log covers only in part."""
    times, alias = frame["time"].to_numpy(), frequency.partition(";")[0]
    if zone and mean_step(alias) >= DAY and len(np.unique(times.view(np.int64) % DAY)) > 1:
        times = to_local(times, zone)  # days are local
    distinct, places = np.unique(times, return_inverse=True)
    unit, offset = calendar.split_alias(alias)[1], to_offset(alias)
    is_fixed = unit in calendar.NANOSECONDS and unit != "W"
    sizes = pd.Series(0, index=distinct).resample(offset, origin="epoch" if is_fixed else "start_day").size()
    labels = sizes.index[sizes > 0]
    periods = np.repeat(np.arange(len(labels)), sizes[sizes > 0])[places]
    if unit == "W" or (unit.endswith("E") and unit != "SME"):
        starts, ends = (labels - offset).to_numpy() + _ONE_DAY, labels.to_numpy() + _ONE_DAY
    else:
        starts, ends = labels.to_numpy(), (labels + offset).to_numpy()

    frame, observed = frame.assign(time=labels.to_numpy()[periods]), frame["value"].notna().to_numpy()
    kept, (first, last) = np.ones(len(frame), dtype=bool), (periods[observed].min(), periods[observed].max())
    for which, period, margins in (("first", first, times - starts[periods]), ("last", last, ends[periods] - times)):
        inner = observed & (periods > first) & (periods < last)
        if _is_cut_short(margins[observed & (periods == period)].min(), margins[inner], periods[inner]):
            diagnostics.warnings.append(
                f"Left out the {which} step, {format_times(labels.to_numpy()[[period]])[0]}, since the rows cover "
                "only a part of it."
            )
            if period == last and not observed[periods >= last].all():
                frame.loc[periods == last, "value"] = np.nan  # it is the first of the rows that give the future
            else:
                kept &= periods != period
    return taken(frame, kept)


def _is_cut_short(margin: np.timedelta64, margins: np.ndarray, periods: np.ndarray) -> bool:
    """Whether a period's rows stop further from its edge than any other's, by more than chance explains.

    `margins` are the distances from that edge of the rows of the whole `periods`.
    """
    nearest = pd.Series(margins).groupby(periods).min().to_numpy()
    if len(nearest) == 0 or margin <= nearest.max():
        return False
    is_clockwork = len(nearest) > 1 and nearest.min() == nearest.max()
    return bool(is_clockwork or (margins < margin).sum() >= _SURELY_SOME * len(nearest))


def are_events(times: np.ndarray, series: np.ndarray | int) -> bool:
    """Whether rows look like a log: within their `series`, most of them are not one common step apart."""
    rows = pd.DataFrame({"series": series, "time": times}).sort_values(["series", "time"])
    gaps = rows.groupby("series")["time"].diff().dropna().to_numpy().astype(np.int64)
    return len(gaps) > 0 and np.unique(gaps[gaps > 0], return_counts=True)[1].max(initial=0) < len(gaps) / 2


def _repeats(frame: pd.DataFrame) -> np.ndarray:
    """The rows of a sorted table whose series and time are those of the next."""
    names, times = frame["id"].array.codes, frame["time"].to_numpy()
    return np.flatnonzero((times[1:] == times[:-1]) & (names[1:] == names[:-1]))


def without_empty_repeats(frame: pd.DataFrame, diagnostics: Diagnostics) -> pd.DataFrame:
    """Drop empty rows that repeat another row's time, as a price history has on the day of a dividend or a split."""
    repeats, empty = _repeats(frame), frame["value"].isna().to_numpy()
    if len(repeats) == 0 or not (empty[repeats] != empty[repeats + 1]).all():
        return frame
    extra = np.unique(repeats + empty[repeats + 1])
    if too_many(len(extra), len(frame)):
        return frame
    diagnostics.set_aside(np.unique(frame["line"].to_numpy()[extra]), "with no value, for a time that another row has")
    return taken(frame, np.delete(np.arange(len(frame)), extra))


def refuse_repeats(frame: pd.DataFrame, ids: list[str], targets: int) -> None:
    names, times, repeats = frame["id"].array.codes, frame["time"].to_numpy(), _repeats(frame)
    if len(repeats) == 0:
        return
    row = repeats[0]
    lines = frame["line"].to_numpy()[(times == times[row]) & (names == names[row])]
    when = format_times(times[row : row + 1])[0]
    name = quoted(frame["id"].iloc[row])
    problem = f"The time {when} is repeated{f' in the series {name}' if ids else ''}, on {at_lines(lines)}"
    if (more := len(repeats) // targets - len(lines) + 1) > 0:
        problem += f", and so are the times of {counted(more, 'more row')}"
    cure = "name the columns that tell them apart with --id; otherwise keep one row for each time."
    if isinstance(when, str) and when[10:13] in ("T01", "T02", "T03"):
        cure += " If the clocks went back, name their zone, as in --timezone Europe/Berlin."
    if len(repeats) // targets > 1 or are_events(times, names):
        cure += f" {AGGREGATE_HINT}"
    raise InputError(f"{problem}. If the rows belong to different series, {cure}")
