"""The report's sections on the future: the totals by level, each series with its band, and the covariates' effects."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import counted, format_amount, format_number
from seqarena.components.evaluation.report import Curve, Section, SeriesPicker
from seqarena.components.tasks.forecast.data.hierarchy import BOTTOM
from seqarena.components.tasks.forecast.report.outlook import ENOUGH, HIGH, LOW, Outlook, SeriesOutlook
from seqarena.components.tasks.forecast.report.tables import series_table

# A page holds about 2.5 bytes for each of these numbers.
_MOST_PREDICTED, _MOST_NUMBERS = 1_000_000, 1_300_000
_MOST_DECIMALS = 30
_MOST_ROWS = 100  # of one level
_TOTALS = (
    "Each figure is a sum over {period}. The outcome should fall inside the 80% range four times in five. To have "
    "enough 19 times in 20, order the amount under '95% enough', less what you hold. 'Last period' is the actual sum "
    "over as many steps just before."
)
_TESTED = (
    " The test made {forecasts} of this length for each series. Its 'miss' is how far their sums were off, and a "
    "positive 'bias' means that they were too high."
)
_SUMMED = (
    " The ranges of these sums add up those of their series, which is cautious: it is what keeps each one in stock. "
    "Run with --hierarchy for ranges of their own."
)
_EFFECTS = (
    "The change in the forecast when one input goes from a low value to a high one, on a sample of the series. It is "
    "what the model has learnt, and no proof of cause. seqarena explain also says how much accuracy each one brings."
)


def future_sections(outlook: Outlook, cases: pd.DataFrame) -> Iterator[Section]:
    """`cases` is that of the winner's `breakdown`, and empty without a test part."""
    if not outlook.forecasts:
        yield Section("The future is not shown", " ".join(outlook.notes))
        return
    table = series_table(outlook, cases)
    times = table[["from", "to"]].drop_duplicates()
    period = f"the next {counted(outlook.horizon, 'step')}"
    period += ", from {} to {}".format(*times.iloc[0]) if len(times) == 1 else ""
    text = f"The line is the expected value for {period}, and the band should hold four values in five."
    curves, cut = _curves(outlook, table)
    picker = SeriesPicker(curves, table.reset_index())
    yield Section("The forecast", " ".join([text, *outlook.notes, *cut]), picker=picker)

    if outlook.is_summed:
        tested = counted(int(cases.groupby("id").size().median()), "forecast") if len(cases) else ""
        text = _TOTALS.format(period=period) + (tested and _TESTED.format(forecasts=tested))
        if len(upper := table[table["level"] != BOTTOM]):
            shown = upper.groupby("level", sort=False).head(_MOST_ROWS)
            rows = [_total_row(key, row, with_level=outlook.parts is None) for key, row in shown.iterrows()]
            yield Section("Totals by level", text + _SUMMED * (outlook.parts is not None), rows, style="series")
            text = "The columns are as above."
    else:
        text = f"Where each series is expected to stand after {period}."
    bottom = table[table["level"] == BOTTOM]
    if len(bottom) > _MOST_ROWS:
        text += f" These are the largest {_MOST_ROWS} of {len(bottom):,} series, and the download has them all."
    to_row = _total_row if outlook.is_summed else _last_row
    rows = [to_row(key, row) for key, row in bottom.head(_MOST_ROWS).iterrows()]
    yield Section("The largest series" if len(rows) > 1 else "In figures", text, rows, style="series")
    if outlook.effects:
        yield _effects(outlook.effects)


def share(value: float, *, signed: bool = False) -> str:
    """A share in whole percent, or a dash where it is undefined."""
    return "-" if math.isnan(value) else f"{value:+,.0%}" if signed and round(value, 2) else f"{value:z,.0%}"


def _range(row: Mapping[Any, Any], prefix: str, formatter: Callable[[float], str] = format_amount) -> str:
    return f"{formatter(row[f'{prefix}_{LOW}'])} to {formatter(row[f'{prefix}_{HIGH}'])}"


def _total_row(key: Any, row: Any, *, with_level: bool = False) -> dict[str, str]:
    return {
        "series": key,
        "expected": format_amount(row["total_mean"]),
        "80% range": _range(row, "total"),
        "95% enough": format_amount(row[f"total_{ENOUGH}"]),
        "test miss": share(row["test_total_error"]),
        "test bias": share(row["test_bias"], signed=True),
        "last period": format_amount(row["previous_total"]),
        **({"level": row["level"]} if with_level else {}),
    }


def _last_row(key: Any, row: Any) -> dict[str, str]:
    return {
        "series": key,
        "latest": "-" if math.isnan(row["latest_value"]) else format_number(row["latest_value"]),
        "expected": format_number(row["last_mean"]),
        "80% range": _range(row, "last", format_number),
        "test error": share(row["test_step_error"]),
        "test bias": share(row["test_bias"], signed=True),
    }


def _effects(effects: Sequence[tuple[str, float | None, str]]) -> Section:
    if not any(change for _, change, _ in effects):
        return Section("What the covariates do", "The winner's forecasts are the same whatever the covariates are.")
    rows = [
        {"covariate": name, "change": text, "forecast": "-" if change is None else share(change, signed=True)}
        for name, change, text in sorted(effects, key=lambda one: -abs(one[1] or 0))
    ]
    return Section("What the covariates do", _EFFECTS, rows, style="samples")


def _curves(outlook: Outlook, table: pd.DataFrame) -> tuple[list[Curve], list[str]]:
    """A curve for each series, within the page's room, and a note if the smaller ones have only their summary."""
    drawn = min(len(outlook.forecasts), max(_MOST_PREDICTED // (3 * outlook.horizon), 1))
    past = max(_MOST_NUMBERS // drawn - 3 * outlook.horizon, 1)
    rows = table[table["last_mean"].notna()].to_dict("index")
    curves = [
        _curve(one, _summary(rows[one.prediction["id"]], outlook), past if place < drawn else 0)
        for place, one in enumerate(outlook.forecasts)
    ]
    note = f"This page holds the steps of the largest {drawn:,} series; seqarena predict gives them all."
    return curves, [note] * (drawn < len(curves))


def _summary(row: Mapping[Any, Any], outlook: Outlook) -> str:
    if outlook.is_summed:
        enough, error = format_amount(row[f"total_{ENOUGH}"]), row["test_total_error"]
        text = f"Expected in all: {format_amount(row['total_mean'])}. 80% range: {_range(row, 'total')}. "
        text += f"Enough 19 times in 20: {enough}."
    else:
        text = f"Expected at {row['to']}: {format_number(row['last_mean'])}. "
        text, error = f"{text}80% range: {_range(row, 'last', format_number)}.", row["test_step_error"]
    return text if math.isnan(error) else f"{text} In the test it was off by {share(error)}."


def _curve(forecast: SeriesOutlook, summary: str, past: int) -> Curve:
    """The curve with at most `past` earlier values. With 0, it has no steps at all."""
    prediction = forecast.prediction
    summary = " ".join([summary, *(prediction.get("warnings") or ())])
    if not past:
        return Curve(prediction["id"], summary, "", [], [], [], [], [])
    steps = np.array([prediction["mean"], prediction["quantiles"][LOW], prediction["quantiles"][HIGH]])
    # Digits beyond a hundredth of the band's width, or of a small mean, would only fill the page.
    sizes = [size for size in ((steps[2] - steps[1]).mean(), np.abs(steps[0]).mean()) if size > 0]
    decimals = min(max(2 - math.floor(math.log10(min(sizes, default=1.0))), 0), _MOST_DECIMALS)
    values = [None if math.isnan(value) else value for value in forecast.past[-past:].round(decimals).tolist()]
    since = str(forecast.past_times[-past:][0]) if values else ""
    return Curve(prediction["id"], summary, since, values, prediction["time"], *steps.round(decimals).tolist())
