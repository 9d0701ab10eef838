import time

import pytest
import torch

from seqarena.components.base.errors import SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.text import frozen
from tests.components.text.toys import fit, prepare, reviews, sentences, tiny

HOUR = 3600


def fit_at_speed(monkeypatch, bert, *, training, inference, **settings):
    """Fit with an hour to spare, on a machine where an epoch and an encoding of the data take so many hours."""

    def measure(network, examples, workers, config):
        return frozen.Speed(*(hours * HOUR / examples.sizes.sum() for hours in (training, inference)))

    monkeypatch.setattr(frozen, "measure", measure)
    return fit(prepare(reviews(400)), bert, deadline=time.time() + HOUR, epochs=1, **settings).bundle.model


@pytest.mark.parametrize("toy", [reviews, sentences])
def test_a_frozen_encoder_keeps_its_weights_and_its_head_learns(bert, toy, tmp_path):
    prepared = prepare(toy())
    fitted = fit(prepared, bert, **tiny(bert), frozen=True)
    learner = catalog.learner(prepared.task, bert)
    original = learner.family.encoder(learner.Config(), [], cased=False)
    torch.testing.assert_close(fitted.bundle.model.network.encoder.state_dict(), original.state_dict(), rtol=0, atol=0)
    assert next(iter(fitted.scorecard.metrics.values())) >= 0.8

    fitted.bundle.save(tmp_path / "bundle")
    cases = prepared.task.cases(prepared.validation, None)
    reloaded = prepared.task.score(Bundle.load(tmp_path / "bundle").predict(cases.instances), cases)
    assert reloaded.metrics == fitted.scorecard.metrics


def test_measuring_the_speed_changes_no_weight_and_leaves_no_gradient(bert):
    prepared = prepare(sentences())
    network = fit(prepared, bert, epochs=0.1).bundle.model.network
    before = {name: value.clone() for name, value in network.state_dict().items()}
    examples = frozen.Examples(network.head.labelled(prepared.task.cases(prepared.train, None)))
    speed = frozen.measure(network, examples, 1, frozen.TrainConfig())
    assert min(speed.training, speed.inference) > 0
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in network.parameters())


@pytest.mark.parametrize(
    ("training", "inference", "setting", "note"),
    [
        (0.5, 0.1, "auto", r"The whole encoder was fine-tuned: an epoch takes about 1,800 s"),
        (2.0, 0.3, "auto", r"The encoder was frozen and only a light head was trained: an epoch takes about 7,200 s"),
        (4.0, 0.8, "auto", r"The encoder was frozen and only a light head was trained on "),
        (4.0, 0.8, False, r"The whole encoder was fine-tuned: frozen is false"),
    ],
)
def test_the_time_left_decides_how_the_encoder_is_used(monkeypatch, bert, training, inference, setting, note):
    model = fit_at_speed(monkeypatch, bert, training=training, inference=inference, frozen=setting)
    assert model.notes[0].startswith(note)


def test_an_encoder_too_slow_even_frozen_is_skipped_with_the_arithmetic(monkeypatch, bert):
    with pytest.raises(SkippedError, match=r"needs about .* s to read 100 training texts and .* s to validate"):
        fit_at_speed(monkeypatch, bert, training=30, inference=10)
