"""Starting weights with which a small BERT learns from its first steps.

From BERT's usual random weights it would spend thousands of steps learning how frequent each word is, and thousands
more finding which positions are neighbours. Both are known beforehand.
"""

import math
from typing import Any

import torch
from torch import Tensor

from seqarena.components.training.weights import scale_learning_rate

_OFFSETS = (-1, 1, -2, 2)  # where the first layer's heads look; a later layer leaves all but two of its heads free
_FASTEST, _SLOWEST = 2.5, 0.02  # radians from one position to the next
_SHARPNESS = 11.0  # the attention logit of the position that a head looks at, over that of a distant one
_POSITION_LR_SCALE = 0.1  # at the full rate, gradient noise would soon erase the sinusoids


@torch.no_grad()
def init_bert_weights(model: Any, counts: Tensor) -> None:
    """Change the random weights of a `BertForPreTraining`. `counts` says how often each token occurs."""
    model.cls.predictions.bias.copy_(((counts + 0.5) / (counts + 0.5).sum()).log())

    config, embeddings = model.config, model.bert.embeddings
    head_size = config.hidden_size // config.num_attention_heads
    # The first dimensions hold only sinusoids of the position, so that a shift in position is a rotation.
    waves = min(head_size, config.hidden_size // 4) // 2
    rates = torch.logspace(math.log10(_FASTEST), math.log10(_SLOWEST), waves)
    angles = torch.arange(config.max_position_embeddings)[:, None] * rates
    positions = embeddings.position_embeddings.weight.zero_()
    positions[:, : 2 * waves] = math.sqrt(2) * config.initializer_range * torch.cat([angles.cos(), angles.sin()], 1)
    scale_learning_rate(embeddings.position_embeddings, _POSITION_LR_SCALE)
    embeddings.word_embeddings.weight[:, : 2 * waves] = 0
    embeddings.token_type_embeddings.weight.mul_(0.2)[:, : 2 * waves] = 0

    # After the layer norm, a wave's two dimensions add 2 to the dot product of equal positions.
    gain = math.sqrt(_SHARPNESS * math.sqrt(head_size) / (2 * waves))
    for depth, layer in enumerate(model.bert.encoder.layer):
        attention = layer.attention.self
        for head, offset in enumerate(_OFFSETS[: 2 if depth else None][: config.num_attention_heads]):
            rows = slice(head * head_size, head * head_size + 2 * waves)
            for weight, turn in ((attention.query.weight, offset), (attention.key.weight, 0)):
                weight[rows] = 0
                weight[rows, : 2 * waves] = gain * _rotation(turn * rates)


def _rotation(angles: Tensor) -> Tensor:
    """The matrix that rotates [cosines, sines] by `angles`."""
    cos, sin = angles.cos().diag(), angles.sin().diag()
    return torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
