"""The forecasting head around any family's backbone, and the layers through which it reads covariates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seqarena.components.core.family import Backbone
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEAN, NORMAL, Covariate, TransformFlags
from seqarena.components.tasks.forecast.distribution.gamma import TWEEDIE_POWER
from seqarena.components.tasks.forecast.features.windows import CHANNELS, MAX_LOG_RATIO, SIZES, WindowEncoder
from seqarena.components.tasks.forecast.models.neural.settings import WindowConfig
from seqarena.components.training.batches import Batch

_SIGMA_PER_MEAN_SIZE = 1.25  # of normal noise
_MAX_EMBEDDING = 8
_STEP_WIDTH = 32
_MIN_SPREAD = 0.01  # of the covariate's deviation over all series


class ForecastNetwork(nn.Module):
    """Reads a window in patches and gives every step's quantiles at once, as offsets from the base forecast."""

    levels: Tensor
    bands: Tensor

    def __init__(
        self, backbone: Backbone, encoder: WindowEncoder, width: int, patch: int, config: WindowConfig
    ) -> None:
        super().__init__()
        spec = encoder.spec
        self.patch, self.horizon = patch, spec.horizon
        self.embed = nn.Linear(patch * CHANNELS, width)
        self.embed_steps = nn.Linear(len(TransformFlags._fields), width, bias=False)
        self.embed_sizes = nn.Linear(SIZES, width, bias=False) if config.size_inputs else None
        self.backbone = backbone
        self.positions = -(-encoder.window // patch) if config.head == "flatten" else 0
        outputs = len(LEVELS) + (config.objective == "tweedie")
        self.head = _zero_init(nn.Linear(backbone.width * max(self.positions, 1), spec.horizon * outputs))
        self.skip = _zero_init(nn.Linear(encoder.window, spec.horizon, bias=False)) if config.skip else None

        kinds = {kind: spec.covariates_of(kind) for kind in ("past", "known", "static")}
        columns = {
            kind: CovariateEmbedding(c, 0 if kind == "static" else encoder.reach) for kind, c in kinds.items() if c
        }
        self.columns = nn.ModuleDict(columns)
        self.embed_columns = nn.ModuleDict(
            {
                kind: _zero_init(nn.Linear(layer.width * (1 if kind == "static" else patch), width, bias=False))
                for kind, layer in columns.items()
            }
        )
        known = columns.get("known")
        self.future = None if known is None else KnownCovariateHead(known.width, backbone.width, spec.season, outputs)

        self.register_buffer("levels", torch.tensor(LEVELS, dtype=torch.float32), persistent=False)
        self.register_buffer("bands", torch.tensor(_SIGMA_PER_MEAN_SIZE * NORMAL, dtype=torch.float32))
        self._carried: Tensor | None = None  # from one training step to the next; `offsets` never reads it

    def offsets(self, batch: Batch, carried: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """[batch, horizon, 9] offsets, not yet sorted, and the state to carry to the next window, if any.

        Under the Tweedie objective, a tenth column has the log of the mean over the window's level.

        `batch` holds
        - `window`, [batch, window, CHANNELS], `sizes`, [batch, SIZES], and `steps`, [batch, 3], the fields of
          `TransformFlags`, which tell the network what its offsets are measured from;
        - whichever of `past`, `known` and `static` the task has, shaped as in `PanelSlices`;
        - with `known`, its linear `effect` in units of the scale, and `growth`, both [batch, horizon];
        - for a stateful network, `carries_on`, [batch]: whether the row continues from its row of `carried`.
        """
        window = batch["window"]
        x = self.embed(self._patches(window)) + self.embed_steps(batch["steps"])[:, None]
        if self.embed_sizes is not None:
            x = x + self.embed_sizes(batch["sizes"])[:, None]
        features = {kind: layer(batch[kind]) for kind, layer in self.columns.items()}
        for kind, values in features.items():
            before = values[:, : -self.horizon] if kind == "known" else values
            positions = values[:, None] if kind == "static" else self._patches(before[:, -window.shape[1] :])
            x = x + self.embed_columns[kind](positions)

        mask = torch.ones(x.shape[:2], dtype=torch.bool, device=x.device)
        if "carries_on" in batch:
            start = None if carried is None else torch.where(batch["carries_on"][:, None], carried, 0)
            states, carried = self.backbone.resume(x, start)
        else:
            states = self.backbone(x, mask)
        state = self.backbone.last(states, mask)

        # Scaled so that the head learns as fast however many positions it reads.
        summary = states.flatten(1) / self.positions**0.5 if self.positions else state
        offsets: Tensor = self.head(summary).float().view(len(x), self.horizon, -1)
        shift = self.bands if self.skip is None else self.bands + self.skip(window[..., 0])[..., None]
        offsets = offsets + nn.functional.pad(shift, (0, offsets.shape[-1] - MEAN))
        if self.future is not None:
            offsets = offsets + self.future(features["known"], batch["effect"], state) / batch["growth"][..., None]
        return offsets, carried

    def loss(self, offsets: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed pinball loss, doubled so that it reads like a scaled absolute error, and its number of terms."""
        offsets, log_mean = offsets[..., :MEAN], offsets[..., MEAN:]
        with torch.no_grad():
            error = batch["target"][..., None] - offsets
            slope = (self.levels.to(error.device) - (error < 0).float()) * batch["weight"][..., None]
        # Piecewise linear, so the slope can stay out of the graph, which saves most of the backward pass's work here.
        loss = ((batch["target"][..., None] - offsets) * slope).sum()
        loss = 2 / len(self.levels) * loss
        if log_mean.shape[-1]:
            loss = loss + (_tweedie_deviance(log_mean[..., 0], batch["ratio"]) * batch["ratio_weight"]).sum()
        return loss, (batch["weight"] > 0).sum()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        offsets, carried = self.offsets(batch, self._carried)
        self._carried = None if carried is None else carried.detach()
        return self.loss(offsets, batch)

    def _patches(self, steps: Tensor) -> Tensor:
        """[batch, window, channels] -> [batch, positions, patch * channels], the first patch filled on the left."""
        if spare := -steps.shape[1] % self.patch:
            steps = nn.functional.pad(steps, (0, 0, spare, 0))
        return steps.reshape(len(steps), -1, self.patch * steps.shape[2])


class CovariateEmbedding(nn.Module):
    """Covariates of one kind as features: [batch, steps, columns] -> [batch, steps, `width`].

    A number is given in standard units and with a mask, and if `history` steps come first, against their mean and
    spread too, since a price may move little within a series and much between series. A word is embedded.
    """

    numbers: Tensor

    def __init__(self, columns: Sequence[Covariate], history: int) -> None:
        super().__init__()
        self.history = history
        numbers = [place for place, column in enumerate(columns) if column.categories is None]
        # A list would be copied to a GPU in every step.
        self.register_buffer("numbers", torch.tensor(numbers, dtype=torch.int64), persistent=False)
        counts = {place: len(c.categories) for place, c in enumerate(columns) if c.categories is not None}
        sizes = [max(min(count, _MAX_EMBEDDING), 1) for count in counts.values()]
        self.words = list(counts)
        # Row 0 stays zero, for a word that is missing or new.
        self.tables = nn.ModuleList(
            nn.Embedding(count + 1, size, padding_idx=0) for count, size in zip(counts.values(), sizes, strict=True)
        )
        self.width = (3 if history else 2) * len(self.numbers) + sum(sizes)

    def forward(self, values: Tensor) -> Tensor:
        numbers = values[..., self.numbers]
        features = [numbers.nan_to_num().asinh(), numbers.isnan().float()]
        if self.history:
            centred = numbers - numbers[:, : self.history].nanmean(1, keepdim=True)
            spread = centred[:, : self.history].square().nanmean(1, keepdim=True).sqrt()
            features.append((centred / (spread + _MIN_SPREAD)).nan_to_num().asinh())
        for place, table in zip(self.words, self.tables, strict=True):
            features.append(table((values[..., place] + 1).nan_to_num().long()))
        return torch.cat(features, dim=-1)


class KnownCovariateHead(nn.Module):
    """Corrects each step's quantiles from that step's known covariates. All steps share the weights."""

    def __init__(self, features: int, state: int, season: int, outputs: int) -> None:
        super().__init__()
        self.season = season
        self.from_step = nn.Linear(3 * features + 1, _STEP_WIDTH)
        self.from_state = nn.Linear(state, _STEP_WIDTH, bias=False)
        self.out = _zero_init(nn.Linear(_STEP_WIDTH, outputs))
        self.direct = _zero_init(nn.Linear(3 * features + 1, 1, bias=False))

    def forward(self, known: Tensor, effect: Tensor, state: Tensor) -> Tensor:
        """[batch, reach + horizon, features], [batch, horizon], [batch, state] -> [batch, horizon, outputs]"""
        horizon = effect.shape[1]
        past, future = known[:, :-horizon], known[:, -horizon:]
        # The base forecast repeats the last step or the last season, including the covariates' effect at that time.
        same_phase = past[:, torch.arange(horizon, device=known.device) % self.season - self.season]
        step = torch.cat([future, future - same_phase, future - past[:, -1:], effect[..., None]], dim=-1)
        hidden = (self.from_step(step) + self.from_state(state)[:, None]).relu()
        direct = nn.functional.pad(self.direct(step).expand(-1, -1, MEAN), (0, self.out.out_features - MEAN))
        correction: Tensor = self.out(hidden) + direct
        return correction


def _tweedie_deviance(log_mean: Tensor, actual: Tensor) -> Tensor:
    """Half the deviance, which is zero for a perfect forecast."""
    low, high, log_mean = 1 - TWEEDIE_POWER, 2 - TWEEDIE_POWER, log_mean.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)
    return actual**high / (low * high) - actual * (low * log_mean).exp() / low + (high * log_mean).exp() / high


def _zero_init(layer: nn.Linear) -> nn.Linear:
    """Zero a layer, so an untrained network gives the base forecast with normal bands: a safe start on little data."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
