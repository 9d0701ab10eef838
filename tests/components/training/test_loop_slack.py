"""Which epoch is kept when validation errors are close."""

import numpy as np
import pytest
import torch
from torch import nn

from seqarena.components.training import loop
from seqarena.components.training.context import FitContext, TrainConfig


class Drifting(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(()))

    def forward(self, batch):
        return self.weight + 0, 1


class OneStep:
    def epoch(self, batch_size, rng):
        return [np.arange(1)]

    def collate(self, indices):
        return {}


@pytest.mark.parametrize(("slack", "kept"), [(0, 1), (0.02, 3)])
def test_last_epoch_within_the_slack_of_the_lowest_error_is_kept_with_its_own_score(slack, kept):
    network, errors, weights = Drifting(), [1.0, 1.05, 1.015, 1.03], []

    def run():
        weights.append(network.weight.item())
        return 0.0, errors[len(weights) - 1]

    history = loop.train(network, OneStep(), loop.Validation(run, 1, slack), TrainConfig(epochs=4), FitContext("mase"))
    assert (history.best.epoch, history.best.error) == (kept, errors[kept - 1])
    assert network.weight.item() == weights[kept - 1]
