import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from seqarena.components.base.errors import DivergedError
from seqarena.components.training.batches import shuffled_by_length, shuffled_by_tokens
from seqarena.components.training.context import FitContext, TrainConfig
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
        line := Line(), Points(), None, TrainConfig(epochs=60, learning_rate=0.2), FitContext("mse", device=device)
    )
    assert line.slope.item() == pytest.approx(3, abs=0.05)
    assert (history.ended, history.best.step) == ("completed", 120)


def test_score_and_weights_come_from_the_same_best_epoch_and_patience_stops_the_rest():
    line, slopes = Line(), []
    history = train(line, Points(), scripted(line, [5, 2, 3, 4, 1], slopes), TrainConfig(patience=2), FitContext("mse"))
    assert (history.ended, history.best.epoch, history.best.error, len(history.curve)) == ("early_stop", 2, 2, 4)
    assert line.slope.item() == slopes[1] != slopes[-1]


def test_each_epoch_is_reported_as_it_ends():
    line, points = Line(), []
    fit_context = FitContext("mse", on_point=points.append)
    history = train(line, Points(), scripted(line, [3, 2, 1], []), TrainConfig(epochs=3), fit_context)
    assert points == history.curve
    assert [(point.epoch, point.error) for point in points] == [(1, 3), (2, 2), (3, 1)]


def test_a_deadline_that_has_passed_still_gives_a_scored_model():
    line = Line()
    fit_context = FitContext("mse", deadline=time.time() - 1)
    history = train(line, Points(), scripted(line, range(99), []), TrainConfig(epochs=1e6, patience=99), fit_context)
    assert (history.ended, history.curve[-1].progress) == ("deadline", 1)


def test_divergence_names_its_likely_cause():
    with pytest.raises(DivergedError, match="learning rate of 1e\\+30 is too high"):
        train(Line(), Points(), None, TrainConfig(learning_rate=1e30), FitContext("mse"))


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


def test_the_inverse_square_root_halves_the_rate_at_four_times_the_warm_up():
    schedule = Schedule(TrainConfig(warmup=0.1, decay="inverse_sqrt"), 100, None)
    assert [schedule.factor(at) for at in (0.04, 0.1, 0.4, 0.9)] == pytest.approx([0.5, 1, 1 / 2, 1 / 3])
    assert Schedule(TrainConfig(warmup=0, decay="inverse_sqrt"), 100, None).factor(0) == 1


@pytest.mark.parametrize(("error_of_the_mean", "averaged"), [(0.5, 2), (1.5, 0)])
def test_the_mean_of_the_last_checkpoints_is_kept_only_if_validation_prefers_it(error_of_the_mean, averaged):
    line, slopes = Line(), []
    validation = scripted(line, [*range(10, 0, -1), error_of_the_mean], slopes)
    history = train(line, Points(), validation, TrainConfig(average_checkpoints=2, decay="none"), FitContext("mse"))
    assert slopes[-1] == pytest.approx(np.mean(slopes[8:10]))
    assert (history.averaged, line.slope.item()) == (averaged, slopes[-1 if averaged else -2])


def test_checkpoints_are_averaged_when_the_clock_ends_the_schedule(monkeypatch):
    monkeypatch.setattr(time, "time", itertools.count().__next__)
    config = TrainConfig(epochs=1e6, average_checkpoints=4)
    history = train(Line(), Points(), None, config, FitContext("mse", deadline=1000))
    assert (history.ended, history.averaged) == ("deadline", 4)


class Slow(Line):
    """Takes a second for each step, by a clock that only it and its validation move."""

    now = 0.0

    def forward(self, batch):
        self.now += 1
        return super().forward(batch)

    def validate(self, seconds):
        self.now += seconds
        return 1.0, -self.now


def test_a_validation_that_uses_up_the_time_is_the_last(monkeypatch):
    line = Slow()
    monkeypatch.setattr(time, "time", lambda: line.now)
    validation = Validation(lambda: line.validate(15), 1)
    history = train(line, Points(), validation, TrainConfig(batch_size=1), FitContext("mse", deadline=100))
    assert [(point.step, point.progress) for point in history.curve] == [(64, 1)]
    assert history.ended == "deadline"


def test_time_is_kept_for_a_timed_validation_and_for_the_scoring_that_follows(monkeypatch):
    line = Slow()
    monkeypatch.setattr(time, "time", lambda: line.now)
    validation = Validation(lambda: line.validate(10), 1, later_passes=2.5, seconds=10)
    train(line, Points(), validation, TrainConfig(batch_size=1), FitContext("mse", deadline=100))
    assert line.now == 100 - (1 + 2.5) * 10


def test_the_first_weights_are_kept_if_no_epoch_betters_them():
    line = Line()
    validation = replace(scripted(line, [1, 2, 3], []), before_training=True)
    history = train(line, Points(), validation, TrainConfig(epochs=2), FitContext("mse"))
    assert (history.best.step, line.slope.item()) == (0, 0)


def test_batches_by_token_count_stay_within_both_limits_and_are_as_many_in_each_epoch():
    rng = np.random.default_rng(0)
    lengths = np.vstack([rng.integers(1, 40, (3000, 2)), [[500, 3]]])
    batches, again = (shuffled_by_tokens(lengths, 256, 32, rng) for _ in range(2))
    assert sorted(np.concatenate(batches)) == list(range(3001))
    assert all(len(batch) == 1 or len(batch) <= min(256 / lengths[batch].max(), 32) for batch in batches)
    assert len(again) == len(batches)
    assert {tuple(batch) for batch in again} != {tuple(batch) for batch in batches}
