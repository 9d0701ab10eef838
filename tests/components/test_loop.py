import time

import numpy as np
import pytest
import torch
from torch import nn

from seqarena.components.errors import DivergedError
from seqarena.components.training.batches import shuffled_by_length
from seqarena.components.training.control import Control, TrainConfig
from seqarena.components.training.loop import Validation, train
from seqarena.components.training.schedule import Schedule


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(1))

    def forward(self, batch):
        return ((self.slope * batch["x"] - 3 * batch["x"]) ** 2).sum(), len(batch["x"])


class Points:
    x = torch.linspace(-1, 1, 64)

    def epoch(self, batch_size, rng):
        return shuffled_by_length(np.ones(64, dtype=np.int64), batch_size, rng)

    def collate(self, indices):
        return {"x": self.x[indices]}


def scripted(network, errors, slopes):
    """A validation that returns `errors` in turn, and notes the weights that earned each."""
    remaining = iter(errors)

    def run():
        slopes.append(network.slope.item())
        return 1.0, next(remaining)

    return Validation(run, 1)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_loop_learns(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    history = train(
        line := Line(), Points(), None, TrainConfig(epochs=60, learning_rate=0.2), Control("mse", device=device)
    )
    assert line.slope.item() == pytest.approx(3, abs=0.05)
    assert (history.ended, history.best.step) == ("completed", 120)


def test_score_and_weights_come_from_the_same_best_epoch_and_patience_stops_the_rest():
    line, slopes = Line(), []
    history = train(line, Points(), scripted(line, [5, 2, 3, 4, 1], slopes), TrainConfig(patience=2), Control("mse"))
    assert (history.ended, history.best.epoch, history.best.error, len(history.curve)) == ("early_stop", 2, 2, 4)
    assert line.slope.item() == slopes[1] != slopes[-1]


def test_a_trial_behind_the_bar_is_pruned_at_the_rung():
    line = Line()
    history = train(line, Points(), scripted(line, range(20, 0, -1), []), TrainConfig(), Control("mse", bar=[(0.3, 5)]))
    assert (history.ended, len(history.curve)) == ("pruned", 3)


def test_a_deadline_that_has_passed_still_gives_a_scored_model():
    line = Line()
    control = Control("mse", deadline=time.time() - 1)
    history = train(line, Points(), scripted(line, range(99), []), TrainConfig(epochs=1e6, patience=99), control)
    assert (history.ended, history.curve[-1].progress) == ("deadline", 1)


def test_divergence_names_its_likely_cause():
    with pytest.raises(DivergedError, match="learning rate of 1e\\+30 is too high"):
        train(Line(), Points(), None, TrainConfig(learning_rate=1e30), Control("mse"))


@pytest.mark.parametrize("decay", ["linear", "cosine"])
def test_the_rate_warms_up_and_then_decays_to_nothing(decay):
    schedule = Schedule(TrainConfig(warmup=0.1, decay=decay), 100, None)
    factors = [schedule.factor(step / 100) for step in range(101)]
    assert factors[:10] == pytest.approx(np.arange(1, 11) / 10)
    assert factors[10:] == sorted(factors[10:], reverse=True)
    assert factors[-1] == pytest.approx(0)


def test_batches_hold_every_example_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(1, 100, 3000)
    batches = shuffled_by_length(lengths, 32, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(3000))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.1 * lengths.sum()
