"""The table of the trees that forecast demand. A row describes one step, in multiples of its series' mean level."""

from collections.abc import Iterator

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints, fill_forward, nanmean
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features.panel import PanelSlices, standardised

_LEAST_REACH, _MOST_REACH = 168, 1200
_SPANS = (1, 3, 7, 14, 28, 56)
_RIDGE = 2.0


def reach(spec: ForecastSpec) -> int:
    """The steps of history that the rows draw on, in whole seasons. A slow item needs many to show its level."""
    wanted = min(max(_LEAST_REACH, 4 * spec.season, *spec.long_seasons), max(_MOST_REACH, spec.season))
    return -(-wanted // spec.season) * spec.season


class DemandTable:
    """The rows of a batch of origins. `dates` is their `calendar`, [batch, horizon, fields]."""

    def __init__(self, spec: ForecastSpec, excerpts: PanelSlices, dates: Floats) -> None:
        self.spec, self.excerpts, self.dates = spec, excerpts, dates
        history = excerpts.history
        level = nanmean(history)[:, None]
        variance = nanmean(np.square(history - level))[:, None]
        self.usable = (np.fmin.reduce(history, axis=1) >= 0) & (
            np.fmax.reduce(history, axis=1) > level[:, 0] * 1.000001
        )
        self.level = np.where(self.usable[:, None], level, 1.0)
        self.dispersion = np.where(self.usable[:, None], variance, 1.0) / self.level
        """The variance over the mean."""
        self.ratios = history / self.level

    def rows(self, steps: Ints) -> Floats:
        """The features, [batch, steps, columns], of `steps` after the origin."""
        summaries = np.column_stack([*self._summaries(), self.excerpts.static])[:, None].repeat(steps.shape[1], axis=1)
        ahead = [np.take_along_axis(columns, steps[..., None], axis=1) for columns in self._by_step()]
        return np.concatenate([summaries, steps[..., None], *ahead], axis=-1, dtype=np.float32)

    def _summaries(self) -> Iterator[Floats]:
        ratios, age = self.ratios, np.arange(self.ratios.shape[1])[::-1]
        known, sold = ~np.isnan(ratios), ratios > 0
        share, idle = sold.sum(1) / np.maximum(known.sum(1), 1), np.argmax(sold[:, ::-1], axis=1)
        yield from (share, idle, idle * share, sold.sum(1), known.sum(1), age[np.argmax(sold, axis=1)])
        yield from ((self.dispersion / self.level)[:, 0], np.fmax.reduce(ratios, axis=1))
        for span in _SPANS:
            decay = known * np.exp(-age / span)
            yield nanmean(ratios[:, -span:])
            yield (np.nan_to_num(ratios) * decay).sum(1) / np.maximum(decay.sum(1), 1e-12)
        yield from (sold[:, -span:].mean(1) for span in _SPANS[2::2])
        past = fill_forward(standardised(self.excerpts.past, self.spec.covariates_of("past")), axis=1)
        for column in np.moveaxis(past, -1, 0):
            yield from (column[:, -1], nanmean(column[:, -max(self.spec.season, 4) :]) - nanmean(column))

    def _by_step(self) -> Iterator[Floats]:
        """Groups of features, each [batch, horizon, columns]."""
        ratios, season, ahead = self.ratios, self.spec.season, np.arange(self.spec.horizon)
        yield self.dates
        if season > 1:
            phases = ratios.reshape(len(ratios), -1, season).swapaxes(1, 2)[:, ahead % season]
            yield np.stack([phases[..., -1], nanmean(phases[..., -4:]), nanmean(phases)], axis=-1)
        for long in self.spec.long_seasons:
            if long <= ratios.shape[1]:
                around = (ahead[:, None] + np.arange(season)) % long - long
                yield np.stack([ratios[:, around[:, 0]], nanmean(ratios[:, around])], axis=-1)
        if columns := self.spec.covariates_of("known"):
            known = standardised(self.excerpts.known, columns)
            yield from self._known(known, np.array([len(column.categories or ()) <= 2 for column in columns]))

    def _known(self, known: Floats, is_ordinal: np.ndarray) -> Iterator[Floats]:
        """Each covariate as it is and against the series' own usual value, and their effect within the excerpt."""
        origin = self.ratios.shape[1]
        past = known[:, :origin].swapaxes(1, 2)
        centred = known - nanmean(past)[:, None]
        spread = np.sqrt(nanmean(np.square(centred[:, :origin].swapaxes(1, 2))))[:, None]
        unusual = np.nan_to_num(centred / (spread + 0.01)) * is_ordinal
        yield from (known[:, origin:], unusual[:, origin:], unusual[:, origin - 1 : -1])

        x = unusual[:, :origin] * ~np.isnan(self.ratios)[..., None]
        noise = _RIDGE * (1 + self.dispersion / self.level)[..., None] * np.eye(x.shape[-1])
        slopes = np.linalg.solve(
            x.swapaxes(1, 2) @ x + noise, x.swapaxes(1, 2) @ np.nan_to_num(self.ratios - 1)[..., None]
        )
        effect = unusual @ slopes
        adjusted = self.ratios - effect[:, :origin, 0]
        recent = np.stack([nanmean(adjusted[:, -span:]) for span in _SPANS[2::2]], axis=-1)[:, None]
        yield from (effect[:, origin:], recent * (1 + effect[:, origin:]))
