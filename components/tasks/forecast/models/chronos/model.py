"""A Chronos model: which variates it reads, and what its Bundle holds."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint, Weights
from seqarena.components.tasks.forecast.models.pretrained.learner import SEEN, PretrainedModel

BOLT, CHRONOS_2 = "ChronosBoltModelForForecasting", "Chronos2Model"
ADAPTER = "adapter.safetensors"

_UNREAD = "Chronos-Bolt reads no covariates; Chronos-2 does."
_JOINT = "It forecasts the series of one request jointly, so one that is sent alone gets another answer."


class ChronosModel(PretrainedModel):
    def __init__(
        self, spec: ForecastSpec, checkpoint: Checkpoint, context: int, adapter: Weights, *, joint: bool
    ) -> None:
        chronos = checkpoint.config["chronos_config"]
        super().__init__(spec, checkpoint, min(context, chronos["context_length"]))
        self.adapter = adapter
        """LoRA's weights; none if the model is used zero-shot."""
        self.bolt = checkpoint.config["architectures"][0] == BOLT
        self.patch, self.levels = chronos["input_patch_size"], np.array(chronos["quantiles"])
        self.reach = chronos["prediction_length"] if self.bolt else self.patch * chronos.get("max_output_patches", 1)
        self.gives_mean = spec.is_demand and not self.bolt  # Bolt has no quantiles beyond the deciles
        self.varying = [*spec.covariates_of("past"), *spec.covariates_of("known")]
        self.variate_count, self.joint = 1 if self.bolt else 1 + len(self.varying), joint
        notes = {SEEN.format("Chronos"): True, _UNREAD: self.bolt and self.varying, _JOINT: joint}
        self.notes = self.fit_notes = [note for note, applies in notes.items() if applies]

    def build(self) -> Any:
        from seqarena.components.tasks.forecast.models.chronos.network import ChronosNetwork

        network = ChronosNetwork(self.checkpoint, bolt=self.bolt)
        network.merge(self.adapter)
        network.speed_up(univariate=self.variate_count == 1 and not self.joint)
        return network

    def forward(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        quantiles: Floats = self.network.forecast(history, future, groups)
        return quantiles

    def variates(self, series: Series, steps: int) -> Floats:
        """[variates, steps + horizon]: the values, then the covariates, with NaN for all that is not known."""
        series = series[-steps:]
        if self.bolt or series.covariates is None:
            return super().variates(series, steps)
        known = series.covariates.known[: len(series) + self.spec.horizon]
        columns = [series.values, *series.covariates.past.T, *known.T]
        rows = np.full((len(columns), steps + self.spec.horizon), np.nan)
        for row, column in zip(rows, columns, strict=True):
            row[steps - len(series) :][: len(column)] = column
        for row, covariate in zip(rows[1:], self.varying, strict=True):
            if covariate.categories is not None:
                row[:] = _mean_by_category(row, rows[0], len(covariate.categories))
        return rows

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.adapter:
            save_file(self.adapter, folder / ADAPTER)


def _mean_by_category(codes: Floats, values: Floats, count: int) -> Floats:
    """Target-encode categories, as Chronos-2 expects: the series' mean for each, shrunk towards its overall mean."""
    given = ~np.isnan(codes)
    both = given & ~np.isnan(values)
    sums, counts = (np.bincount(codes[both].astype(int), weights, count) for weights in (values[both], None))
    means = (sums + np.nanmean(values)) / (counts + 1)
    return np.where(given, means[np.where(given, codes, 0).astype(int)], np.nan)
