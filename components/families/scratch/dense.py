"""`dense`: a network that reads each position alone. Under a pooling head it is a deep bag of words."""

from torch import Tensor, nn

from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, Inputs, Mode
from seqarena.components.families.mixers.cache import DecoderCache
from seqarena.components.families.scratch.base import ScratchConfig
from seqarena.components.families.scratch.stack import CrossAttentionFamily


class DenseBackbone(Backbone):
    """Residual two-layer perceptrons."""

    def __init__(self, config: ScratchConfig) -> None:
        super().__init__()
        self.width = width = config.width
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(width, width))
            for _ in range(config.layers)
        )

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        for layer in self.layers:
            x = x + layer(x)
        return x

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        return self.forward(x, None)

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        # No state has read more than its own position, so only their mean stands for the sequence.
        return states.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


class Dense(CrossAttentionFamily[ScratchConfig]):
    Config = ScratchConfig
    mixes_positions = False

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        if inputs == "values":
            return super().defaults(inputs) | {"width": 128, "learning_rate": 4e-3}
        return super().defaults(inputs) | {"layers": 1, "pooling": "attention"}

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2, 3]}

    def backbone(self, config: ScratchConfig, mode: Mode) -> Backbone:
        return DenseBackbone(config)
