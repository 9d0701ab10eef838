"""The split of a small file, and cross-validation on it."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.folds import ALWAYS_TRAINS, FOLD, Folds
from seqarena.components.splitting.folds import deal, with_folds
from seqarena.components.training.context import FitContext
from seqarena.pipelines.search.records import TrialSpec
from seqarena.pipelines.search.trial import TrialData, run_trial
from tests.components.text.toys import dataset, prepare, reviews, sentences, tiny


def shots(counts):
    labels = [f"label{label}" for label, count in enumerate(counts) for _ in range(count)]
    return dataset("classify", text=[f"{label} n{i}" for i, label in enumerate(labels)], label=labels)


def folds_of(prepared):
    return Folds.of(prepared.train, prepared.validation)


def trial_of(prepared, family, kind, folder, seconds=None, **settings):
    data = TrialData(prepared.task, "accuracy", prepared.train, prepared.validation, folds=folds_of(prepared))
    spec = TrialSpec(family=family, kind=kind, number=0, settings=settings, seed=0, seconds=seconds)
    return run_trial(spec, data, FitContext("accuracy"), folder)


def test_ten_examples_of_each_label_are_spread_evenly_over_the_test_part_and_the_folds():
    prepared = prepare(shots([10] * 30))
    assert set(Counter(prepared.test["label"]).values()) == {1, 2}
    assert prepared.test["label"].nunique() == 30
    cells = folds_of(prepared).rows.groupby([FOLD, "label"]).size()
    assert (len(cells), set(cells)) == (5 * 30, {1, 2})


@pytest.mark.parametrize("test_size", [None, 0.5, 20])
def test_every_label_trains_in_every_fold_however_rare_it_is(test_size):
    prepared = prepare(shots([30, 30, *[3, 2, 1] * 5]), test_size=test_size)
    folds = folds_of(prepared)
    assert [folds.training(number)["label"].nunique() for number in folds.numbers] == [17] * 5


def test_a_label_of_rows_that_have_rarer_ones_is_never_all_in_one_fold():
    rng = np.random.default_rng(0)
    strata = [rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 2).tolist() for _ in range(40)]
    fold = deal(rng.random(40), strata)
    for number in range(5):
        assert set(np.array(strata)[fold != number].ravel()) == set(np.ravel(strata))


def test_common_labels_keep_the_test_rows_that_they_have_in_a_large_file():
    small, large = (
        prepare(dataset("classify", text=[f"text {i}" for i in range(n)], label=["a", "b"] * (n // 2)))
        for n in (400, 1600)
    )
    assert set(small.test["text"]) == set(large.test["text"]) & {f"text {i}" for i in range(400)}
    assert folds_of(large) is None


def test_copies_and_groups_stay_in_one_fold():
    rows = pd.DataFrame({"group": [f"Customer {i // 3}" if i < 60 else "" for i in range(90)]})
    place = np.random.default_rng(0).random(90)
    place[[1, 70]] = place[[30, 80]]
    validation = np.arange(90) < 15
    rows, _ = with_folds(rows, [[]] * 90, place, 0, (~validation, validation, np.zeros(90, bool)))
    assert rows[:60].groupby("group")[FOLD].nunique().max() == rows.groupby(place)[FOLD].nunique().max() == 1
    assert set(rows[FOLD].value_counts()) == {18}


def test_a_split_by_time_or_a_validation_file_is_the_only_fold():
    masks = tuple(np.arange(30) // 10 == part for part in range(3))
    rows, kept = with_folds(pd.DataFrame({"time": range(30)}), [["a"]] * 30, np.linspace(0, 1, 30), 0.3, masks)
    np.testing.assert_array_equal(kept, masks)
    assert rows[FOLD].tolist()[:20] == [ALWAYS_TRAINS] * 10 + [0] * 10
    prepared = prepare(reviews(60), validation=shots([5, 5]))
    assert (folds_of(prepared).numbers, len(folds_of(prepared).held_out(0))) == ([0], 10)


def test_a_task_without_strata_has_no_folds():
    assert folds_of(prepare(sentences())) is None


def test_a_baseline_is_scored_out_of_fold_and_ends_up_fitted_on_all_the_rows(tmp_path):
    data = shots([30, 30])
    data.frame["text"] = [f"word{i}" for i in np.random.default_rng(0).permutation(60)]  # they can only be memorised
    prepared = prepare(data, test_size=0)
    trial = trial_of(prepared, "tfidf", "baseline", tmp_path, char_ngrams=0)
    assert (trial.folds, trial.has_all_rows, trial.error) == (5, True, -trial.validation["accuracy"])
    assert trial.validation["accuracy"] < 0.7
    predictions = Bundle.load(tmp_path / "bundle").predict(list(data.frame["text"]))
    assert [prediction["label"] for prediction in predictions] == list(data.frame["label"])


def test_a_baseline_without_time_for_every_fold_is_ranked_with_caution(tmp_path):
    trial = trial_of(prepare(reviews()), "tfidf", "baseline", tmp_path, seconds=1e-6)
    assert (trial.folds, trial.has_all_rows) == (1, False)
    assert trial.error > -trial.validation["accuracy"]


def test_a_perfect_score_on_one_small_fold_does_not_beat_a_good_cross_validated_one(tmp_path):
    trial = trial_of(prepare(reviews()), "cnn", "neural", tmp_path, **tiny("cnn"))
    assert (trial.folds, trial.validation["accuracy"]) == (1, 1.0)
    assert -0.95 < trial.error < -0.85
