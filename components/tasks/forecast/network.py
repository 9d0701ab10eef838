"""The forecasting head around any family's backbone."""

import torch
from torch import Tensor, nn

from seqarena.components.family import Backbone
from seqarena.components.tasks.forecast.quantiles import LEVELS, NORMAL
from seqarena.components.tasks.forecast.spec import Steps
from seqarena.components.tasks.forecast.windows import CHANNELS
from seqarena.components.training.batches import Batch

_SIGMA_PER_MEAN_SIZE = 1.25  # of normal noise


class Forecaster(nn.Module):
    """Reads a window in patches and gives every step's quantiles at once, as offsets from the base forecast."""

    levels: Tensor
    bands: Tensor

    def __init__(self, backbone: Backbone, width: int, patch: int, horizon: int) -> None:
        super().__init__()
        self.patch = patch
        self.embed = nn.Linear(patch * CHANNELS, width)
        self.embed_steps = nn.Linear(len(Steps._fields), width, bias=False)
        self.backbone = backbone
        self.head = nn.Linear(backbone.width, horizon * len(LEVELS))
        # Untrained, the network is the base forecast with normal bands, so little data can do little harm.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("levels", torch.tensor(LEVELS, dtype=torch.float32), persistent=False)
        self.register_buffer("bands", torch.tensor(_SIGMA_PER_MEAN_SIZE * NORMAL, dtype=torch.float32))

    def offsets(self, inputs: Tensor, steps: Tensor) -> Tensor:
        """[batch, window, CHANNELS], [batch, 3] -> [batch, horizon, 9], not yet sorted."""
        inputs = nn.functional.pad(inputs, (0, 0, -inputs.shape[1] % self.patch, 0))
        patches = inputs.reshape(len(inputs), -1, self.patch * CHANNELS)
        mask = torch.ones(patches.shape[:2], dtype=torch.bool, device=patches.device)
        x = self.embed(patches) + self.embed_steps(steps)[:, None]
        state = self.backbone.last(self.backbone(x, mask), mask)
        offsets: Tensor = self.head(state).float().view(len(inputs), -1, len(self.levels))
        return offsets + self.bands

    def loss(self, offsets: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed pinball loss, doubled so that it reads like a scaled absolute error, and its number of terms."""
        error = batch["target"][..., None] - offsets
        pinball = (error * (self.levels.to(error.device) - (error < 0).float())).mean(-1)
        return 2 * (pinball * batch["weight"]).sum(), (batch["weight"] > 0).sum()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.loss(self.offsets(batch["inputs"], batch["steps"]), batch)
