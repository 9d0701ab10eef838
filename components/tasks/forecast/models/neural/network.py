"""The forecasting head around any family's backbone."""

import torch
from torch import Tensor, nn

from seqarena.components.core.family import Backbone
from seqarena.components.tasks.forecast.data.quantiles import LEVELS, NORMAL
from seqarena.components.tasks.forecast.data.spec import TransformFlags
from seqarena.components.tasks.forecast.features.windows import CHANNELS, SIZES, WindowEncoder
from seqarena.components.tasks.forecast.models.neural.covariate_layers import Columns, KnownFuture
from seqarena.components.training.batches import Batch

_SIGMA_PER_MEAN_SIZE = 1.25  # of normal noise


class Forecaster(nn.Module):
    """Reads a window in patches and gives every step's quantiles at once, as offsets from the base forecast."""

    levels: Tensor
    bands: Tensor

    def __init__(
        self, backbone: Backbone, reader: WindowEncoder, width: int, patch: int, *, skip: bool, sizes: bool
    ) -> None:
        super().__init__()
        spec = reader.spec
        self.patch, self.horizon = patch, spec.horizon
        self.embed = nn.Linear(patch * CHANNELS, width)
        self.embed_steps = nn.Linear(len(TransformFlags._fields), width, bias=False)
        self.embed_sizes = nn.Linear(SIZES, width, bias=False) if sizes else None
        self.backbone = backbone
        self.head = _zero_init(nn.Linear(backbone.width, spec.horizon * len(LEVELS)))
        self.skip = _zero_init(nn.Linear(reader.window, spec.horizon, bias=False)) if skip else None

        kinds = {kind: spec.covariates_of(kind) for kind in ("past", "known", "static")}
        columns = {kind: Columns(c, 0 if kind == "static" else reader.reach) for kind, c in kinds.items() if c}
        self.columns = nn.ModuleDict(columns)
        self.embed_columns = nn.ModuleDict(
            {
                kind: _zero_init(nn.Linear(layer.width * (1 if kind == "static" else patch), width, bias=False))
                for kind, layer in columns.items()
            }
        )
        self.future = KnownFuture(columns["known"].width, backbone.width, spec.season) if "known" in columns else None

        self.register_buffer("levels", torch.tensor(LEVELS, dtype=torch.float32), persistent=False)
        self.register_buffer("bands", torch.tensor(_SIGMA_PER_MEAN_SIZE * NORMAL, dtype=torch.float32))
        self._carried: Tensor | None = None  # from one training step to the next; `offsets` never reads it

    def offsets(self, batch: Batch, carried: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """[batch, horizon, 9] offsets, not yet sorted, and the state to carry to the next window, if any.

        `batch` holds
        - `window`, [batch, window, CHANNELS], `sizes`, [batch, SIZES], and `steps`, [batch, 3], the fields of
          `TransformFlags`,
          which tell the network what its offsets are measured from;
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

        offsets: Tensor = self.head(state).float().view(len(x), -1, len(self.levels)) + self.bands
        if self.skip is not None:
            offsets = offsets + self.skip(window[..., 0])[..., None]
        if self.future is not None:
            offsets = offsets + self.future(features["known"], batch["effect"], state) / batch["growth"][..., None]
        return offsets, carried

    def loss(self, offsets: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed pinball loss, doubled so that it reads like a scaled absolute error, and its number of terms."""
        with torch.no_grad():
            error = batch["target"][..., None] - offsets
            slope = (self.levels.to(error.device) - (error < 0).float()) * batch["weight"][..., None]
        # Piecewise linear, so the slope can stay out of the graph, which saves most of the backward pass's work here.
        loss = ((batch["target"][..., None] - offsets) * slope).sum()
        return 2 / len(self.levels) * loss, (batch["weight"] > 0).sum()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        offsets, carried = self.offsets(batch, self._carried)
        self._carried = None if carried is None else carried.detach()
        return self.loss(offsets, batch)

    def _patches(self, steps: Tensor) -> Tensor:
        """[batch, window, channels] -> [batch, positions, patch * channels], the first patch filled on the left."""
        if spare := -steps.shape[1] % self.patch:
            steps = nn.functional.pad(steps, (0, 0, spare, 0))
        return steps.reshape(len(steps), -1, self.patch * steps.shape[2])


def _zero_init(layer: nn.Linear) -> nn.Linear:
    """Zero a layer, so an untrained network gives the base forecast with normal bands: a safe start on little data."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
