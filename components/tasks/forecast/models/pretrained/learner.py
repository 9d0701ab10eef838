"""The base classes of a pretrained forecaster. They import torch only when a model is about to forecast."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from seqarena.components.base.settings import Overrides
from seqarena.components.core.task import EvaluationSet, Learner
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEAN, ForecastSpec
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint
from seqarena.components.tasks.forecast.models.pretrained.scaling import Standardised
from seqarena.components.training.context import FitContext

PATHS = [1, 4, 7]
"""Indices of the quantiles that are fed back to forecast further than a model can in one pass."""
SEEN = "{} may have seen public data sets in pretraining, so its scores on those can flatter it."

_CPU_TOKENS, _GPU_TOKENS = 512, 32_768  # in a batch
_MEAN_LEVEL = 0.95  # the highest that counts towards the mean
_GROUP_ROWS = 100  # that are forecast jointly
_MOST_ROWS = 512  # in a batch; Chronos-2 builds a mask over every pair of them


class PretrainedModel(NaiveFallbackModel):
    """Batches the histories, and continues them for as many passes of the network as the horizon takes."""

    patch: int
    """The steps in a token."""
    reach: int
    """The most steps that one pass forecasts."""
    levels: Floats
    """The quantiles that the network gives, which include the nine deciles."""
    variate_count = 1

    def __init__(self, spec: ForecastSpec, checkpoint: Checkpoint, context: int) -> None:
        super().__init__(spec)
        self.checkpoint, self.context, self.device = checkpoint, context, "cpu"
        self.parameters = sum(weight.size for weight in checkpoint.weights.values())

    @abstractmethod
    def build(self) -> Any:
        """The `torch.nn.Module` with its weights, on the CPU."""

    @abstractmethod
    def forward(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        """Run the network once, and return the first variate's quantiles: [cases, steps of `future`, levels].

        `history` and `future` are standardised, and [cases, variates, steps], with NaN for all that is not known.
        Cases with the same number in `groups` are forecast jointly.
        """

    def variates(self, series: Series, steps: int) -> Floats:
        """[variates, steps + horizon]: the last values, with NaN for all that is not known."""
        rows, recent = np.full((1, steps + self.spec.horizon), np.nan), series.values[-steps:]
        rows[0, steps - len(recent) : steps] = recent
        return rows

    @cached_property
    def network(self) -> Any:
        """Built on first use, since a model that is only saved or sent elsewhere need not import Transformers."""
        return self.build().to(self.device)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "network"} | {"device": "cpu"}

    def move(self, device: str) -> None:
        from seqarena.components.training.devices import require_device

        self.device = str(require_device(device))
        self.network.to(self.device)

    def save(self, folder: Path) -> None:
        self.checkpoint.write(folder)

    @np.errstate(all="ignore")
    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        outputs: list[Floats | None] = [None] * len(instances)
        for steps, groups in self._batches(instances):
            batch = [index for group in groups for index in group]
            labels = np.repeat(np.arange(len(groups)), [*map(len, groups)])
            variates = np.stack([self.variates(instances[index], steps) for index in batch])
            answers = self._forecast(variates[..., :steps], variates[..., steps:], labels)
            for index, answer in zip(batch, answers, strict=True):
                outputs[index] = answer if np.isfinite(answer).all() else None
        return self.with_fallback(instances, outputs)

    def _batches(self, instances: Sequence[Series]) -> Iterator[tuple[int, list[list[int]]]]:
        """The steps of history in each batch, and its groups of indices. A constant or blank history is in none."""
        lengths = {}
        for index, series in enumerate(instances):
            recent = series.values[-self.context :]
            if len(seen := np.flatnonzero(~np.isnan(recent))) and np.ptp(recent[seen]) > 0:
                lengths[index] = len(recent) - int(seen[0])
        # Only groups with the same number of patches share a batch, so that little time is spent on padding.
        alike: dict[int, list[list[int]]] = defaultdict(list)
        for group in self._groups(instances, lengths):
            alike[-(-max(lengths[index] for index in group) // self.patch)].append(group)
        for patches, groups in alike.items():
            rows = min((_CPU_TOKENS if self.device == "cpu" else _GPU_TOKENS) // (patches + 1), _MOST_ROWS)
            size = max(rows // (self.variate_count * max(map(len, groups))), 1)
            for start in range(0, len(groups), size):
                yield min(patches * self.patch, self.context), groups[start : start + size]

    def _groups(self, instances: Sequence[Series], lengths: Mapping[int, int]) -> Iterator[list[int]]:
        """The indices of the series that are forecast together. A large group is divided by length."""
        members: dict[Hashable, list[int]] = defaultdict(list)
        copies = Counter((series.group, series.id) for series in instances)
        for index in lengths:
            series = instances[index]
            # A series with no id may be another one at a later origin, and two with one id are scenarios of it.
            is_distinct = series.id is not None and copies[series.group, series.id] == 1
            members[series.group if self.joint and series.group and is_distinct else index].append(index)
        for indices in members.values():
            indices.sort(key=lambda index: (lengths[index], instances[index].id))
            parts = -(-len(indices) // max(_GROUP_ROWS // self.variate_count, 1))
            yield from (part.tolist() for part in np.array_split(indices, parts))

    def _forecast(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        """Forecast in blocks. After each, a few quantiles are fed back as history, and their forecasts are pooled."""
        reach, cases = self.reach, len(history)
        blocks = [self._block(history, future[..., :reach], groups)]
        if future.shape[-1] > reach:
            history, future = history.repeat(len(PATHS), axis=0), future.repeat(len(PATHS), axis=0)
            groups = (groups[:, None] * len(PATHS) + np.arange(len(PATHS))).ravel()
        while future.shape[-1] > reach:
            future[:, 0, :reach] = blocks[-1][..., PATHS].swapaxes(1, 2).reshape(-1, reach)
            history = np.concatenate([history, future[..., :reach]], axis=-1)[..., -self.context :]
            future = future[..., reach:]
            paths = self._block(history, future[..., :reach], groups)
            paths = paths.reshape(cases, len(PATHS), *paths.shape[1:])
            quantiles = np.moveaxis(np.quantile(paths[..., :MEAN], LEVELS, axis=(1, 3), method="weibull"), 0, -1)
            blocks.append(np.concatenate([quantiles, paths[..., MEAN:].mean(axis=1)], axis=-1))
        return np.concatenate(blocks, axis=1)

    def _block(self, history: Floats, future: Floats, groups: Ints) -> Floats:
        """[cases, steps, 9 or 10]: the deciles in the user's units, and the mean if the model gives it."""
        inputs = Standardised.of(history, future)
        quantiles = inputs.restore(self.forward(inputs.history, inputs.future, groups))
        deciles = np.sort(quantiles[..., np.abs(self.levels - LEVELS[:, None]).argmin(axis=1)])
        if not self.gives_mean:
            return deciles
        return np.concatenate([deciles, _mean(quantiles, self.levels, history[:, 0])[..., None]], axis=-1)


class PretrainedLearner(Learner[Series, Floats]):
    """Downloads the `model` that its settings name. A subclass implements `load` and `choose`."""

    kind = "zero_shot"
    default_model: ClassVar[str]

    @abstractmethod
    def load(self, folder: Path, config: Any) -> PretrainedModel:
        """The model in `folder`, which is a Bundle's or the published one."""

    def prepare(self, overrides: Overrides, echo: Callable[[str], None]) -> Overrides:
        """Download each model, and name it with its commit, so that every trial uses the same one."""
        from seqarena.components.hub.snapshots import pin

        if isinstance(models := overrides.get("model", self.default_model), list):
            return {**overrides, "model": [pin(str(model), tokenizer=False, echo=echo) for model in models]}
        return {**overrides, "model": pin(str(models), tokenizer=False, echo=echo)}

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> PretrainedModel:
        model = self.load(self.download(config), config)
        model.move(fit_context.device)  # pays for the import, which would otherwise be timed as scoring
        return model

    def download(self, config: Any) -> Path:
        from seqarena.components.hub import snapshots

        return snapshots.download(config.model, tokenizer=False)


def _mean(quantiles: Floats, levels: Floats, history: Floats) -> Floats:
    """The area under the quantile function: by the trapezoid rule between the levels, and flat beyond them.

    On slow demand the far tail is so heavy that it would double the mean. So the outermost levels are left out, and a
    series that has been zero counts for no more than its largest sale, unless its median is higher still.
    """
    inner = np.abs(levels - 0.5) <= _MEAN_LEVEL - 0.5 + 1e-9
    quantiles, levels = np.sort(quantiles)[..., inner], levels[inner]
    lowest, highest = (extreme.reduce(history, axis=1)[:, None, None] for extreme in (np.fmin, np.fmax))
    ceiling = np.where(lowest == 0, np.maximum(highest, np.median(quantiles, axis=-1, keepdims=True)), np.inf)
    edges = np.concatenate([[0], (levels[1:] + levels[:-1]) / 2, [1]])
    return np.asarray((quantiles.clip(np.where(lowest < 0, -np.inf, 0), ceiling) * np.diff(edges)).sum(axis=-1))
