"""A forecast with covariates whose winner is an ensemble, from the file to the served request."""

from pathlib import Path

import numpy as np
import pytest

import seqarena
from seqarena.components.core.bundle import Bundle
from seqarena.pipelines.experiment.project import TEST, TRAIN, VALIDATION
from seqarena.pipelines.experiment.tables import joined, read_table
from tests.end_to_end.product import document
from tests.end_to_end.test_run import children


def test_the_ensemble_wins_and_chronos_is_skipped_offline(promotions):
    winner = promotions["winner"]
    assert (winner["family"], promotions["verdict"]) == ("ensemble", "beats_baseline")
    assert "gbm" in winner["members"]
    assert sum(winner["members"].values()) == pytest.approx(1)
    assert "offline" in {absent["family"]: absent["reason"] for absent in promotions["skipped"]}["chronos"]
    assert "ensemble #1" in {run.info.run_name for run in children(promotions)[2]}


def test_its_test_scores_are_those_of_its_tested_bundle(promotions, workspace):
    train, validation, test = (
        read_table(workspace / "experiments/promotions" / part) for part in (TRAIN, VALIDATION, TEST)
    )
    tested = Bundle.load(Path(promotions["winner"]["bundle"]).parent / "tested")
    cases = tested.task.cases(test, joined(train, validation))
    scores = tested.task.score(tested.predict(cases.instances), cases).metrics
    assert scores == pytest.approx(promotions["winner"]["test"])


def test_its_members_are_refitted_and_keep_about_their_calibration(promotions):
    final, tested = (
        Bundle.load(Path(promotions["winner"]["bundle"]).parent / name).model.members["gbm"].manifest
        for name in ("bundle", "tested")
    )
    assert final.files != tested.files
    assert final.calibration["band_widths"] == pytest.approx(tested.calibration["band_widths"], rel=0.3)


def test_predict_reads_the_planned_promotion_from_the_end_of_the_training_file(promotions, workspace):
    predictions = document("predict", "promotions", "--workspace", workspace)["predictions"]
    held_back, promoted = np.mean([prediction["forecast"] for prediction in predictions], axis=0)
    assert promoted > held_back + 0.5


def test_train_refuses_an_ensemble(promotions, folder, workspace):
    with pytest.raises(seqarena.InputError, match="Use run"):
        seqarena.train(folder / "promotions.csv", from_model="promotions", workspace=workspace)
