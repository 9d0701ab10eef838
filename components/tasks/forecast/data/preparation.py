"""Prepare a dataset: choose the season, the horizon, the split into three parts, and each series' transform."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from statistics import fmean, median_low
from typing import Any

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.data.calendars import calendar
from seqarena.components.data.tables.dataset import Dataset, SplitOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.covariates import describe, fit_covariates
from seqarena.components.tasks.forecast.data.demand import has_stopped, is_intermittent
from seqarena.components.tasks.forecast.data.hierarchy_tables import add_hierarchy, without_sums
from seqarena.components.tasks.forecast.data.leaks import check_leaks
from seqarena.components.tasks.forecast.data.peers import fit_peers
from seqarena.components.tasks.forecast.data.public_holidays import fit_holidays
from seqarena.components.tasks.forecast.data.seasonality import detect_long_seasons, detect_season
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS, ForecastSpec, SeriesSpec
from seqarena.components.tasks.forecast.data.splitting import Split, Timeline
from seqarena.components.tasks.forecast.data.stationarity import Decision, decide_all
from seqarena.components.tasks.forecast.data.weights import fit_weights
from seqarena.components.tasks.forecast.reading.ends import ended_series

_DAYS_IN_A_YEAR = 365


class Preparation:
    """Makes each decision in turn, and collects the notes and warnings that explain them."""

    def __init__(self, data: Dataset, options: SplitOptions, validation: Dataset | None, test: Dataset | None) -> None:
        if test is not None and options.test_size is not None:
            raise InputError("Give either --test or --test-size, not both.")
        self.options, self.frequency, self.own_frequencies = options, data.frequency, data.own_frequencies
        self.fill = data.roles.fill
        periods, _, kind = (data.roles.date_format or "").partition("-")
        self.periods_in_a_year = int(periods) if kind == "periods" and data.frequency is None else None
        self.timeline = Timeline(data, validation, test)
        self.hierarchy = add_hierarchy(self.timeline, options)
        self._split_at = partial(Split, self.timeline, test_size=options.test_size)
        self.notes: list[str] = []
        self.warnings = list(self.timeline.warnings)

        longest = max(map(len, self.timeline.series.values()))
        if options.season and options.season > longest:
            raise InputError(f"A season of {options.season:,} steps is longer than the longest series, {longest:,}.")
        self.season = options.season or self._season()
        self.horizon = options.horizon or self._horizon()
        self.split = self._split_at(self.horizon)
        self.parts = self.split.parts()
        self.training = {key: self.timeline.series[key].values[:end] for key, (end, _) in self.split.bounds.items()}
        self.long_seasons = self._long_seasons()
        self.intermittent = fmean(is_intermittent(values, self.season) for values in self.training.values())
        self._describe_split()
        self.decisions = self._decide_transforms()
        train, diagnostics = self.parts[0], Diagnostics(self.notes, self.warnings)
        covariates = fit_covariates(train, data.roles, diagnostics)
        self.covariates = check_leaks(train, covariates, options.confirm_known or (), self.horizon, self.season)
        self.covariates += fit_holidays(options.holidays, data, train["time"].to_numpy(), diagnostics)
        self.weights = self._weights(diagnostics)
        if self.hierarchy:
            self.notes.append(self.hierarchy.sentence)
            self.ended = list(self.hierarchy.ended)
        else:
            self.ended = ended_series(self.timeline.ends, self.frequency, self.horizon)
        if self.ended:
            self.notes.append(f"Series that have ended, which predict without DATA leaves out: {some(self.ended)}.")
        if data.roles.known_covariates:
            self._warn_of_a_short_future()

    def spec(self) -> ForecastSpec:
        series = {
            key: SeriesSpec(
                transform=decision.transform,
                cutoff=calendar.format_times(self.timeline.series[key].time[-1:])[0],
                frequency=self.own_frequencies.get(key),
                weight=self.weights.get(key, 1.0),
            )
            for key, decision in self.decisions.items()
        }
        spec = ForecastSpec(
            horizon=self.horizon,
            season=self.season,
            frequency=self.frequency,
            typical_length=median_low(len(self.training[key]) for key in self.split.validated),
            transform=Counter(known.transform for known in series.values()).most_common(1)[0][0],
            series=series,
            long_seasons=self.long_seasons,
            covariates=self.covariates,
            other_frequency=tuple(
                key
                for key, one in self.timeline.series.items()
                if calendar.other_step(one.time, self.own_frequencies.get(key, self.frequency))
            ),
            hierarchy=self.hierarchy,
            id_parts={key: tuple(parts) for key, parts in self.timeline.data.id_parts.items()},
            fill=self.fill,
            intermittent=self.intermittent,
            has_distribution=True,
        )
        return spec.model_copy(update={"peers": fit_peers(without_sums(self.parts[0], self.hierarchy), spec)})

    def findings(self) -> dict[str, Any]:
        """What `inspect` shows. A series' counts and ends are of the data file; a covariate's of the training part."""
        timeline = self.timeline
        # A zero that --fill gave to a time with no row counts as a row.
        in_file = ((timeline.frame["line"].fillna(0) > 0) | timeline.frame["value"].notna()).to_numpy(bool)
        seasons = {"season": self.season, "seasons": [self.season, *self.long_seasons] if self.season > 1 else []}
        found = []
        for key, series in timeline.series.items():
            length = len(series) - sum(part.get(key, 0) for part in (timeline.validation, timeline.test) if part)
            first, last = _ends(series[:length])
            rows, missing = in_file[timeline.rows[key][:length]].sum(), np.isnan(series.values[:length]).sum()
            counts = {"id": key, "rows": int(rows), "missing": int(missing)}
            found.append({**counts, **seasons, "first": first, "last": last, **asdict(self.decisions[key])})
        return {"series": found, "covariates": [describe(one, self.parts[0]) for one in self.covariates]}

    def _weights(self, diagnostics: Diagnostics) -> dict[str, float]:
        """An upper series weighs as much as those under it, so that each level counts alike."""
        if (name := self.timeline.data.roles.weight) is None:
            return {}
        hierarchy = self.hierarchy
        rows, train = (without_sums(part, hierarchy) for part in (self.timeline.frame, self.parts[0]))
        scored = [key for key in self.split.validated if hierarchy is None or key in hierarchy.lower]
        weights = fit_weights(name, rows, train, scored, diagnostics)
        if hierarchy:
            sums = hierarchy.matrix @ np.array([weights[key] for key in hierarchy.bottom])
            weights |= dict(zip(hierarchy.upper, sums.tolist(), strict=True))
        mean = fmean(weights.values())
        return {key: weight / mean for key, weight in weights.items()}

    def _season(self) -> int:
        seasons = calendar.seasons_of(self.frequency)
        if self.periods_in_a_year:
            season, source = self.periods_in_a_year, "the periods in a year"
        elif self.frequency is not None and self.frequency != calendar.TRADING_DAYS:
            season, source = (seasons or (1,))[0], "the calendar"
        else:
            season, source = detect_season(self._early_values()), "the training values"
            if self.frequency == calendar.TRADING_DAYS and season not in seasons:
                season = 1  # a working week shows in orders or calls, but not in prices
        self.notes.append(
            f"{f'The season is {season} steps' if season > 1 else 'There is no season'}, going by {source}. "
            "--season changes this."
        )
        return season

    def _long_seasons(self) -> tuple[int, ...]:
        cycles = (*calendar.seasons_of(self.frequency), *([_DAYS_IN_A_YEAR] if self.frequency == "D" else []))
        candidates = [steps for steps in cycles if steps > self.season]
        if self.frequency is not None and not candidates:
            return ()
        found = detect_long_seasons(list(self.training.values()), self.season, candidates)
        if found:
            lengths = " and ".join(f"{steps:,}" for steps in found)
            note = f"Beside the season of {self.season}, the training values repeat every {lengths} steps."
            self.notes.insert(0 if self.options.season else 1, note)
        return found

    def _early_values(self) -> list[Floats]:
        """The training values or, until the horizon is chosen, those that no horizon could put in the test part."""
        horizon, series = self.options.horizon, self.timeline.series
        open_test = horizon is None and self.options.test_size is None and self.timeline.test is None
        return [
            series[key].values[: min(end, 2 * len(series[key]) // 3) if open_test else end]
            for key, (end, _) in self._split_at(horizon or 1).bounds.items()
        ]

    def _horizon(self) -> int:
        by_calendar = self.season == 1 or self.season == next(iter(calendar.seasons_of(self.frequency)), None)
        usual = horizon = calendar.default_horizon(self.frequency) if by_calendar else self.season
        while horizon > 1 and 2 * len(self._split_at(horizon).too_short) > len(self.timeline.series):
            horizon //= 2
        why = "one season" if horizon == self.season > 1 else "the default for such data"
        if horizon < usual:
            why = f"as the data is too short for the usual {usual}"
        self.notes.append(f"The horizon is {horizon}, {why}. --horizon changes this.")
        return horizon

    def _describe_split(self) -> None:
        series, validated = self.timeline.series, self.split.validated
        sizes = np.array([np.diff([0, *self.split.bounds[key], len(series[key])]) for key in validated])
        train, validation, test = (
            f"{low:,}" if low == high else f"{low:,} to {high:,}"
            for low, high in zip(sizes.min(0), sizes.max(0), strict=True)
        )
        subject = "The series is" if len(series) == 1 else f"Each of {len(validated):,} series is"
        self.notes.append(
            f"{subject} split by time: {train} steps to train on, {validation} to validate, {test} to test."
        )
        if short := self.split.too_short:
            self.warnings.append(
                f"{len(short):,} of {len(series):,} series cannot spare a validation part at a horizon of "
                f"{self.horizon}, and stay in training: {some(short)}."
            )
        if self.timeline.validation is not None and self.timeline.test is None and self.options.test_size is None:
            self.warnings.append("Nothing follows the validation file, so there is no test part. Give --test FILE.")

    def _warn_of_a_short_future(self) -> None:
        if (future := self.timeline.future) is None:
            self.notes.append("The data does not give the future of the known covariates, so predict will need DATA.")
            return
        steps, ended = future["id"].value_counts().to_dict(), set(self.ended)
        given = self.hierarchy.bottom if self.hierarchy else self.timeline.series
        short = [key for key in given if steps.get(key, 0) < self.horizon and key not in ended]
        series = self.timeline.series
        if short := [key for key in short if not has_stopped(series[key].values, self.season, self.horizon)]:
            self.warnings.append(
                f"The known covariates do not reach {self.horizon} steps past the last value of {some(short)}, "
                "so predict will need DATA."
            )

    def _decide_transforms(self) -> dict[str, Decision]:
        wanted = self.options.transform
        if wanted != "auto":
            if TRANSFORMS[wanted].seasonal_diff and self.season == 1:
                raise InputError(f"--transform {wanted} needs a season, and this data has none. Give --season.")
            bad = [key for key, values in self.training.items() if (values <= 0).any()]
            if TRANSFORMS[wanted].log and bad:
                raise InputError(
                    f"--transform {wanted} takes logs, but there are zero or negative values in {some(bad)}. "
                    "Choose a transform without a log."
                )
        traded = self.frequency == calendar.TRADING_DAYS
        decisions = decide_all(self.training, self.season, wanted, traded=traded, horizon=self.horizon)

        counts = Counter(decision.transform for decision in decisions.values()).most_common()
        chosen = ", ".join(f"{name} for {count:,} series" for name, count in counts)
        if len(decisions) == 1:
            chosen = f"{counts[0][0]} ({next(iter(decisions.values())).reason})"
        self.notes.append(f"Transform for the neural families: {chosen}. Forecasts are in the data's own units.")
        constant = [key for key, values in self.training.items() if np.fmin.reduce(values) == np.fmax.reduce(values)]
        if len(constant) == len(decisions):
            self.warnings.append("Every series is constant in its training part, so MASE is the unscaled error.")
        elif constant:
            self.warnings.append(f"Series that never change have no MASE and are left out of it: {some(constant)}.")
        return decisions


def _ends(series: Series) -> list[dict[str, Any]]:
    return [
        {"time": time, "value": None if np.isnan(value) else float(value)}
        for time, value in zip(calendar.format_times(series.time[[0, -1]]), series.values[[0, -1]], strict=True)
    ]
