"""Chronos-Bolt and Chronos-2: pretrained forecasters that are used zero-shot."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Overrides, Settings
from seqarena.components.core.task import EvaluationSet, Learner
from seqarena.components.hub.choice import Choice
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import LEVELS, ForecastSpec
from seqarena.components.tasks.forecast.models.chronos.choice import BEST, LONGEST_CONTEXT, PATHS, choose_chronos
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.training.context import FitContext

if TYPE_CHECKING:
    from seqarena.components.tasks.forecast.models.chronos.network import Network

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_CPU_TOKENS, _GPU_TOKENS = 512, 32_768  # in a batch
_MOST_VARIATES = 512  # in a batch; Chronos-2 builds a mask over every pair of them
_BOLT, _CHRONOS_2 = "ChronosBoltModelForForecasting", "Chronos2Model"
_SEEN = "Chronos may have seen public data sets in pretraining, so its scores on those can flatter it."
_UNREAD = "Chronos-Bolt reads no covariates; Chronos-2 does."


class ChronosConfig(Settings):
    model: str = BEST
    """A Chronos-Bolt or Chronos-2 model: NAME or NAME@REVISION on the Hugging Face Hub, or a folder."""
    context: int = Field(LONGEST_CONTEXT, ge=2)
    """The most steps of history that it reads, within the model's own limit."""


class ChronosModel(NaiveFallbackModel):
    def __init__(
        self, spec: ForecastSpec, config: dict[str, Any], weights: dict[str, NDArray[Any]], context: int
    ) -> None:
        super().__init__(spec)
        self.config, self.weights = config, weights
        self.device = "cpu"
        self.context = min(context, config["chronos_config"]["context_length"])
        self.parameters = sum(weight.size for weight in weights.values())
        self.bolt = config["architectures"][0] == _BOLT
        unread = self.bolt and any(covariate.kind != "static" for covariate in spec.covariates)
        self.notes = self.fit_notes = [_SEEN, _UNREAD] if unread else [_SEEN]

    @cached_property
    def network(self) -> Network:
        """Built on first use, since a model that is only saved or sent elsewhere need not import Amazon's package."""
        from seqarena.components.tasks.forecast.models.chronos.network import Network

        return Network(self.config, self.weights, bolt=self.bolt)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "network"} | {"device": "cpu"}

    def move(self, device: str) -> None:
        from seqarena.components.training.devices import require_device  # choosing and saving need no torch

        self.device = str(require_device(device))
        self.network.model.to(self.device)

    def save(self, folder: Path) -> None:
        (folder / _CONFIG).write_text(json.dumps(self.config, indent=2), encoding="utf-8")
        save_file(self.weights, folder / _WEIGHTS)

    @np.errstate(all="ignore")
    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        patch, horizon = self.network.patch, self.spec.horizon
        # Only histories with the same number of patches share a batch, so that no time is spent on padding.
        alike: dict[int, list[int]] = defaultdict(list)
        for index, series in enumerate(instances):
            recent = series.values[-self.context :]
            if len(seen := np.flatnonzero(~np.isnan(recent))) and np.ptp(recent[seen]) > 0:
                alike[-(-(len(recent) - int(seen[0])) // patch)].append(index)

        outputs: list[Floats | None] = [None] * len(instances)
        for patches, members in alike.items():
            steps = min(patches * patch, self.context)
            rows = min((_CPU_TOKENS if self.device == "cpu" else _GPU_TOKENS) // (patches + 1), _MOST_VARIATES)
            size = max(rows // len(self._variates(instances[members[0]], steps)), 1)
            for start in range(0, len(members), size):
                batch = members[start : start + size]
                variates = np.stack([self._variates(instances[index], steps) for index in batch])
                answers = self._forecast(variates[..., :-horizon], variates[..., -horizon:])
                for index, answer in zip(batch, answers, strict=True):
                    outputs[index] = answer if np.isfinite(answer).all() else None
        return self.with_fallback(instances, outputs)

    def _variates(self, series: Series, steps: int) -> Floats:
        """[variates, steps + horizon]: the values, then the covariates, with NaN for all that is not known."""
        series = series[-steps:]
        columns, covariates = [series.values], []
        if series.covariates is not None and not self.bolt:
            columns += [*series.covariates.past.T, *series.covariates.known[: len(series) + self.spec.horizon].T]
            covariates = [*self.spec.covariates_of("past"), *self.spec.covariates_of("known")]
        rows = np.full((len(columns), steps + self.spec.horizon), np.nan)
        for row, column in zip(rows, columns, strict=True):
            row[steps - len(series) :][: len(column)] = column
        for row, covariate in zip(rows[1:], covariates, strict=True):
            if covariate.categories is not None:
                row[:] = _mean_by_category(row, rows[0], len(covariate.categories))
        return rows

    def _forecast(self, history: Floats, future: Floats) -> Floats:
        """Forecast in blocks. After each, a few quantiles are fed back as history, and their forecasts are pooled."""
        reach, cases = self.network.reach, len(history)
        blocks = [self.network.forecast(history, future[..., :reach])]
        if future.shape[-1] > reach:
            history, future = history.repeat(len(PATHS), axis=0), future.repeat(len(PATHS), axis=0)
        while future.shape[-1] > reach:
            future[:, 0, :reach] = blocks[-1][..., PATHS].swapaxes(1, 2).reshape(-1, reach)
            history = np.concatenate([history, future[..., :reach]], axis=-1)[..., -self.context :]
            future = future[..., reach:]
            paths = self.network.forecast(history, future[..., :reach]).reshape(cases, len(PATHS), -1, len(LEVELS))
            blocks.append(np.moveaxis(np.quantile(paths, LEVELS, axis=(1, 3), method="weibull"), 0, -1))
        return np.concatenate(blocks, axis=1)


class ChronosLearner(Learner[Series, Floats]):
    kind = "zero_shot"
    Config = ChronosConfig

    def choose(self, cases: int, seconds: float | None, *, gpu: bool) -> Choice:
        return choose_chronos(self.task.spec, cases, seconds, gpu=gpu)

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        """Download each model, and name it with its commit, so that every trial uses the same one."""
        from seqarena.components.hub.snapshots import pin

        if isinstance(models := overrides.get("model", BEST), list):
            return {**overrides, "model": [pin(str(model), tokenizer=False, echo=echo) for model in models]}
        return {**overrides, "model": pin(str(models), tokenizer=False, echo=echo)}

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> ChronosModel:
        from seqarena.components.hub import snapshots

        model = self.load(snapshots.download(config.model, tokenizer=False), config)
        model.move(fit_context.device)  # pays for the import, which would otherwise be timed as scoring
        return model

    def load(self, folder: Path, config: Any) -> ChronosModel:
        from seqarena.components.hub.snapshots import weight_files

        weights: dict[str, NDArray[Any]] = {}
        try:
            described = json.loads((folder / _CONFIG).read_text(encoding="utf-8"))
            if not _is_chronos(described):
                raise InputError(f"'{config.model}' is neither a Chronos-Bolt nor a Chronos-2 model, such as {BEST}.")
            for file in map(folder.joinpath, weight_files(folder)):
                # Half precision halves the Bundle. Rounding here makes the scores those of the weights that are stored.
                weights |= {name: _half(weight) for name, weight in load_file(file).items()}
        except (OSError, json.JSONDecodeError, UnicodeError, SafetensorError, TypeError) as error:
            raise InputError(f"The files of the model '{config.model}' cannot be read ({error}).") from None
        if "input_patch_embedding.hidden_layer.weight" not in weights:
            raise InputError(f"The weights of '{config.model}' are not those of a Chronos model.")
        return ChronosModel(self.task.spec, described, weights, config.context)


def _half(weight: NDArray[Any]) -> NDArray[Any]:
    if weight.dtype == np.float16:
        return weight
    import torch  # it rounds as NumPy does, many times faster

    return torch.from_numpy(weight).half().numpy()


def _is_chronos(config: Any) -> bool:
    """Whether a `config.json` describes Chronos-Bolt or Chronos-2, with patches side by side and all our quantiles."""
    try:
        chronos, patch = config["chronos_config"], config["chronos_config"]["input_patch_size"]
        return (
            config["architectures"][0] in (_BOLT, _CHRONOS_2)
            and patch == chronos["input_patch_stride"] == chronos.get("output_patch_size", patch)
            and all(np.isclose(chronos["quantiles"], level).any() for level in LEVELS)
        )
    except (LookupError, TypeError):
        return False


def _mean_by_category(codes: Floats, values: Floats, count: int) -> Floats:
    """Target-encode categories, as Chronos-2 expects: the series' mean for each, shrunk towards its overall mean."""
    given = ~np.isnan(codes)
    both = given & ~np.isnan(values)
    sums, counts = (np.bincount(codes[both].astype(int), weights, count) for weights in (values[both], None))
    means = (sums + np.nanmean(values)) / (counts + 1)
    return np.where(given, means[np.where(given, codes, 0).astype(int)], np.nan)
