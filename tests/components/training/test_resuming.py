import shutil
from dataclasses import replace

import pytest
import torch
from torch import nn

from seqarena.components.base.errors import SkippedError
from seqarena.components.training import checkpoints
from seqarena.components.training.context import Checkpointing, FitContext, TrainConfig
from seqarena.components.training.distributed.memory import check_memory
from seqarena.components.training.loop import Validation, train
from tests.components.training.test_loop import Points

CONFIG = TrainConfig(epochs=6, batch_size=16, learning_rate=0.05, patience=9, average_checkpoints=3)


class Curve(nn.Module):
    def __init__(self, dropout=0.3):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, 1))

    def forward(self, batch):
        # Only some examples count, so the passes of a step weigh differently.
        x, counted = batch["x"][:, None], batch["x"] > -0.5
        return ((self.layers(x) - x**2)[counted] ** 2).sum(), counted.sum()


def fitted(config=CONFIG, fit_context=None, **shape):
    network = Curve(**shape)
    validation = Validation(lambda: (1.0, float(network({"x": Points.x})[0])), 1)
    return network, train(network, Points(), validation, config, fit_context or FitContext("mse"))


def dying(folder, after):
    """Saves at every step, and dies just after the save number `after`."""
    file, saves = folder / "kept", []

    def put(path):
        shutil.copy(path, file)
        saves.append(path)
        if len(saves) == after:
            raise KeyboardInterrupt

    return Checkpointing(0, put, lambda path: file.exists() and bool(shutil.copy(file, path)))


@pytest.fixture(autouse=True)
def saving_is_free(monkeypatch):
    monkeypatch.setattr(checkpoints, "_SAVING_SHARE", 1)


@pytest.mark.parametrize("step", [1, 4, 10, 23])  # within the first epoch, at its end, later, and while averaging
def test_an_interrupted_training_ends_exactly_as_it_would_have(step, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=FitContext("mse", checkpointing=dying(tmp_path, step)))
    resumed, history = fitted(fit_context=FitContext("mse", checkpointing=dying(tmp_path, None)))
    whole, expected = fitted()

    assert (history.resumed_at, expected.resumed_at) == (step, 0)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert [(p.step, p.train_loss, p.error) for p in history.curve] == [
        (p.step, p.train_loss, p.error) for p in expected.curve
    ]


def test_a_checkpoint_of_other_settings_is_not_resumed(tmp_path):
    fit_context = FitContext("mse", checkpointing=dying(tmp_path, 5))
    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=fit_context)
    other = CONFIG.model_copy(update={"learning_rate": 0.01})
    assert fitted(other, replace(fit_context, checkpointing=dying(tmp_path, None)))[1].resumed_at == 0


def test_an_epochs_checkpoint_is_taken_over_by_a_fit_with_another_learning_rate(tmp_path):
    def sharing(after):
        return FitContext("mse", checkpointing=replace(dying(tmp_path, after), seconds=1e9, every_epoch=True))

    with pytest.raises(KeyboardInterrupt):
        fitted(fit_context=sharing(2))
    _, history = fitted(CONFIG.model_copy(update={"learning_rate": 0.01}), sharing(None))
    assert history.resumed_at == 8
    assert [point.epoch for point in history.curve[:6]] == [1, 2, 3, 4, 5, 6]


def test_a_checkpoint_of_an_older_release_is_not_resumed(tmp_path):
    shapes = [(name, *parameter.shape) for name, parameter in Curve().named_parameters()]
    torch.save({"plan": repr(((CONFIG, 4, shapes), 1)), "parts": [{}, {"moments": []}]}, tmp_path / "kept")
    assert fitted(fit_context=FitContext("mse", checkpointing=dying(tmp_path, None)))[1].resumed_at == 0


def test_a_weight_learns_at_its_own_multiple_of_the_rate_and_biases_are_not_decayed():
    network, config = Curve(dropout=0), TrainConfig(epochs=1, batch_size=64, warmup=0, weight_decay=1)
    layer = network.layers[0]
    layer.weight.lr_scale, weight, bias = 10.0, layer.weight.detach().clone(), layer.bias.detach().clone()
    train(network, Points(), None, config, FitContext("mse"))
    # Adam's first step moves each weight by its learning rate.
    torch.testing.assert_close((layer.weight - 0.99 * weight).abs(), torch.full_like(weight, 1e-2))
    torch.testing.assert_close((layer.bias - bias).abs(), torch.full_like(bias, 1e-3))


@pytest.mark.parametrize("passes", [3, 99])
def test_accumulated_gradients_learn_what_one_pass_does(passes):
    accumulated, _ = fitted(CONFIG.model_copy(update={"accumulate": passes}), dropout=0)
    torch.testing.assert_close(accumulated.state_dict(), fitted(dropout=0)[0].state_dict())


def test_a_model_too_big_for_its_gpu_is_refused_with_the_workers_it_needs():
    network = nn.Linear(2**15, 2**15, bias=False, device="meta")  # 4 GiB of weights
    with pytest.raises(SkippedError, match=r"take 16\.0 GiB, and 1 x 6\.0 GiB .* fsdp and at least 3 --workers"):
        check_memory(network, 6 * 2**30, 1)
    check_memory(network, 6 * 2**30, 3)
