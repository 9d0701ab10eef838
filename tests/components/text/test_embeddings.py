"""Linear heads on a pretrained encoder's embeddings, frozen or fine-tuned contrastively."""

import math
import time

import numpy as np
import pytest
import torch

from seqarena.components import fitting
from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.folds import FOLD, Folds
from seqarena.components.text import contrastive, frozen
from seqarena.components.training.context import FitContext
from tests.components.text.toys import dataset, fit, prepare, reviews

CONTRASTIVE = {"contrastive": True, "learning_rate": 5e-3, "epochs": 2}
TARGETS = {
    "classify": {"positive": "good", "negative": "bad", "NA": "7"},
    "multilabel": {"positive": "a\nb", "negative": "b\nc", "NA": ""},
    "regress": {"positive": 5.0, "negative": 1.0, "NA": 3.0},
}


def few(task="classify"):
    rows = reviews(90).frame
    return prepare(dataset(task, text=rows["text"], label=rows["label"].map(TARGETS[task])), test_size=0)


def cross_validate(prepared, family, deadline=None, **settings):
    task, folds = prepared.task, Folds.of(prepared.train, prepared.validation)
    context = FitContext(metric=next(iter(task.metrics)), deadline=deadline)
    return fitting.fit(task, family, settings, prepared.train, task.cases(prepared.validation, None), context, folds)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("settings", [{"frozen": True}, CONTRASTIVE], ids=["frozen", "contrastive"])
def test_each_task_learns_and_reloads(bert, task, settings, tmp_path):
    prepared = few(task)
    fitted = fit(prepared, bert, **settings)
    metrics = fitted.scorecard.metrics
    assert metrics["pearson"] > 0.8 if task == "regress" else next(iter(metrics.values())) > 0.8

    learner = catalog.learner(prepared.task, bert)
    before = learner.family.encoder(learner.Config(), [], cased=False).state_dict()
    after = fitted.bundle.model.network.encoder.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before) == ("frozen" in settings)

    fitted.bundle.save(tmp_path / "bundle")
    instances = prepared.task.cases(prepared.validation, None).instances
    assert Bundle.load(tmp_path / "bundle").predict(instances) == fitted.bundle.predict(instances)


def test_what_cross_validation_settles_gives_the_same_model_in_a_refit(bert):
    prepared = few()
    crossed, rows = cross_validate(prepared, bert, frozen=True), Folds.of(prepared.train, prepared.validation).rows
    assert len(crossed.cross_validation.outputs) == 5
    assert len(crossed.outputs) == len(rows)
    settled = crossed.bundle.model.settled
    assert settled.keys() == {"frozen", "l2", "label_names"}

    again = fitting.fit(prepared.task, bert, settled, rows, None, FitContext(metric="accuracy"))
    instances = prepared.task.cases(rows, None).instances
    np.testing.assert_allclose(again.bundle.model.predict(instances), crossed.bundle.model.predict(instances), atol=0.1)


def test_no_contrastive_training_sees_its_fold_or_the_weights_of_another(bert, monkeypatch):
    prepared, calls, real = few(), [], contrastive.fine_tune

    def fine_tune(network, examples, config, fit_context):
        calls.append((len(examples), sum(one.sum().item() for one in network.encoder.parameters())))
        return real(network, examples, config, fit_context)

    monkeypatch.setattr(contrastive, "fine_tune", fine_tune)
    cross_validate(prepared, bert, **CONTRASTIVE | {"epochs": 1}, label_names=False, l2=30)
    fold = Folds.of(prepared.train, prepared.validation).rows[FOLD]
    assert [rows for rows, _ in calls] == [*((fold != number).sum() for number in range(5)), len(fold)]
    assert len({weights for _, weights in calls}) == 1


def test_only_names_that_are_words_become_examples(bert):
    model = fit(few(), bert, frozen=True, label_names=True, l2=30).bundle.model
    assert model.notes[-1] == "Its linear head has the penalty l2=30, and learnt from 2 label names as examples too."


def test_contrastive_fine_tuning_without_the_time_is_skipped_with_the_arithmetic(bert, monkeypatch):
    monkeypatch.setattr(frozen, "measure", lambda *_, **__: frozen.Speed(3.0, 1.0))
    with pytest.raises(SkippedError, match="6 contrastive trainings and the scoring need at least"):
        cross_validate(few(), bert, time.time() + 60, contrastive=True)


def test_a_frozen_encoder_cannot_be_contrastive(bert):
    with pytest.raises(InputError, match="either 'contrastive' or 'frozen: true'"):
        fit(few(), bert, frozen=True, contrastive=True)


def test_the_contrastive_loss_ignores_a_row_that_is_like_no_other():
    classes = torch.tensor([0, 0, 1])
    vectors = torch.tensor([[1.0, 0.0], [0.0, 2.0], [3.0, 0.0]])
    loss, rows = contrastive.contrastive_loss(vectors, (classes[:, None] == classes).float())
    assert (loss.item(), rows.item()) == pytest.approx((math.log(1 + math.exp(10)) + math.log(2), 3))
