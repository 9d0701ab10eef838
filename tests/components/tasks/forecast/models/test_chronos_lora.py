"""Fine-tuning Chronos-2 with LoRA, on a tiny model with random weights."""

import numpy as np
import pytest
import torch
from peft import LoraConfig, inject_adapter_in_model, set_peft_model_state_dict

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.fitting import fit
from seqarena.components.tasks.forecast.data.series import Covariates
from seqarena.components.tasks.forecast.models.chronos.learner import ChronosLearner
from seqarena.components.tasks.forecast.models.chronos.lora import RandomWindows
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.models.test_chronos import (
    COVARIATES,
    HISTORY,
    forecast,
    makers_forecast,
    model,
    series,
)
from tests.components.tasks.forecast.toys import fitted, prepare, seasonal
from tests.tiny_chronos import write_bolt, write_chronos_2

TUNING = {"lora": 4, "steps": 12, "batch_size": 8, "learning_rate": 0.02}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(write_chronos_2(tmp_path_factory.mktemp("second"))[1])


@pytest.fixture(scope="module")
def prepared():
    return prepare({f"s{n}": seasonal(60, season=4, seed=n, slope=0.5) for n in range(3)}, horizon=6)


@pytest.fixture(scope="module")
def zero_shot(prepared, folder):
    return fitted(prepared, "chronos", model=folder)


@pytest.fixture(scope="module")
def tuned(prepared, folder):
    return fitted(prepared, "chronos", model=folder, **TUNING)


def test_the_adapter_improves_the_score_by_as_much_as_its_note_says(zero_shot, tuned):
    gain = 1 - tuned.scorecard.metrics["mase"] / zero_shot.scorecard.metrics["mase"]
    assert gain > 0.01
    assert tuned.bundle.model.notes[-1].endswith(f"improved its validation score by {gain:.1%}.")


def test_the_bundle_adds_only_its_adapter_and_reloads(zero_shot, tuned, tmp_path):
    zero_shot.bundle.save(tmp_path / "plain")
    tuned.bundle.save(tmp_path / "tuned")
    plain, own = ({f.name: f.read_bytes() for f in (tmp_path / n / "model").iterdir()} for n in ("plain", "tuned"))
    assert own.pop("adapter.safetensors")
    assert own == plain
    reloaded = Bundle.load(tmp_path / "tuned").model
    np.testing.assert_array_equal(forecast(reloaded, HISTORY), forecast(tuned.bundle.model, HISTORY))


def test_the_merged_adapter_answers_as_peft_does(tuned, tmp_path):
    network, _ = write_chronos_2(tmp_path)
    inject_adapter_in_model(LoraConfig(r=4, lora_alpha=8, target_modules=["q", "k", "v", "o"]), network)
    set_peft_model_state_dict(network, {name: torch.from_numpy(w) for name, w in tuned.bundle.model.adapter.items()})
    expected = makers_forecast(network.eval(), [HISTORY])
    np.testing.assert_allclose(forecast(tuned.bundle.model, HISTORY), expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("learning_rate", [1e-15, 1e30])
def test_a_training_that_gains_nothing_ships_the_model_as_it_came(prepared, folder, zero_shot, learning_rate):
    failed = fitted(prepared, "chronos", model=folder, **TUNING | {"learning_rate": learning_rate, "steps": 2})
    assert failed.scorecard.metrics == zero_shot.scorecard.metrics
    assert "used zero-shot" in failed.bundle.model.notes[-1]


def test_a_fit_without_a_validation_part_holds_out_its_own(prepared, folder):
    refit = fit(prepared.task, "chronos", {"model": folder, **TUNING}, prepared.train, None, FitContext("mase"))
    assert "improved its validation score" in refit.bundle.model.notes[-1]


def test_a_window_shows_the_future_of_known_covariates_alone(folder):
    steps = np.arange(20.0)
    given = series(steps, Covariates(steps[:, None], steps[:, None], np.ones(1)))
    batch = RandomWindows(model(folder, covariates=COVARIATES), [given], 1).collate(np.array([12]))
    assert batch["history"].shape == (1, 3, 12)
    assert batch["future"][0].isfinite().sum(1).tolist() == [0, 0, 6]
    assert batch["target"][0].isfinite().sum(1).tolist() == [6, 0, 0]
    assert torch.equal(batch["target"][0, 0], batch["future"][0, 2])


def test_settings_that_cannot_apply_are_refused(prepared, folder, tmp_path):
    with pytest.raises(InputError, match="'lora' is for a Chronos-2 model"):
        fitted(prepared, "chronos", model=str(write_bolt(tmp_path)[1]), lora=4)
    with pytest.raises(InputError, match=r"chronos\.steps' is for fine-tuning"):
        ChronosLearner(prepared.task).prepare({"model": folder, "steps": 5}, print)
