import sys

import numpy as np
import pytest
import torch
from torch import nn

from seqarena.components.training import loop
from seqarena.components.training.context import FitContext, TrainConfig


def flushes():
    return sys.float_info.min / 2 == 0


class Witness(nn.Linear):
    """A network and its one batch."""

    def forward(self, batch):
        self.flushed = flushes()
        return super().forward(batch["x"]).sum(), 1

    def epoch(self, batch_size, rng):
        return [np.arange(1)]

    def collate(self, indices):
        return {"x": torch.ones(1, 1)}


def test_a_step_flushes_denormals_and_leaves_the_callers_arithmetic_as_it_was():
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor cannot flush denormals")
    witness = Witness(1, 1)
    loop.train(witness, witness, None, TrainConfig(epochs=1), FitContext("accuracy"))
    assert witness.flushed
    assert not flushes()
