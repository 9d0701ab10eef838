"""What every model of sequences must do, and the parts of the baselines against plain versions of them."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.folds import Folds
from seqarena.components.core.task import EvaluationSet
from seqarena.components.drift import Monitor, write_profile
from seqarena.components.evaluation.selection import Candidate, cautious_error, choose_winner
from seqarena.components.sequences.models import dtw, ridge
from seqarena.components.sequences.schema import Recording
from seqarena.components.sequences.values import MOST_STEPS, MOST_VALUES
from seqarena.components.training.context import FitContext
from tests.components.sequences.toys import fitted, long, prepared, waves

NEW = waves(24, channels=2, seed=1)
REQUESTS = [{"values": values.tolist(), "id": name} for name, values, *_ in NEW]
SMALL = {"minirocket": {"features": 400}, "dtw": {}, "majority": {}, "mean": {}}
NETWORK = {"width": 16, "layers": 1, "patch": 4, "epochs": 1}


@cache
def parts(target, count=60):
    return prepared(long(waves(count, channels=2), target), {"test_size": 0})


@cache
def model(target, family):
    return fitted(parts(target), family, **SMALL.get(family, NETWORK))


def numbers(bundle, requests):
    return np.array([bundle.task.Response.numbers(one) for one in bundle.predict(requests)])


@pytest.mark.parametrize(
    ("target", "family"),
    [
        *(("label", family) for family in ["majority", "minirocket", "dtw", *catalog.FAMILIES]),
        *(("score", family) for family in ["mean", "minirocket", "dtw", "lstm"]),
    ],
)
def test_neighbours_and_reloading_change_nothing_and_any_length_is_answered(target, family, tmp_path):
    bundle = model(target, family)
    requests = [*REQUESTS[:3], [[0.0, 1.0]], np.tile(NEW[0][1], (100, 1)), [[1e30, -1e30]] * 5]
    together = numbers(bundle, requests)
    bundle.save(tmp_path / "bundle")
    alone = np.concatenate([numbers(Bundle.load(tmp_path / "bundle"), [one]) for one in requests[:5]])
    assert np.isfinite(together).all()
    np.testing.assert_allclose(alone, together[:5], rtol=1e-5, atol=1e-6)
    assert (bundle.manifest.training_text is not None) == (family == "dtw")


@pytest.mark.parametrize("family", ["minirocket", "dtw", "cnn"])
def test_it_learns_a_shape_and_a_level(family):
    settings = SMALL.get(family, NETWORK | {"epochs": 20, "learning_rate": 0.01})
    labels = fitted(parts("label", 150), family, **settings).predict(REQUESTS)
    assert [one["id"] for one in labels] == [one[0] for one in NEW]
    assert np.mean([one["label"] == label for one, (*_, label, _) in zip(labels, NEW, strict=True)]) >= 0.85
    values, truth = numbers(fitted(parts("score"), family, **settings), REQUESTS)[:, 0], [one[3] for one in NEW]
    assert np.sqrt(np.mean((values - truth) ** 2)) < 0.7 * np.std(truth)


def test_minirocket_tells_sequences_apart_by_their_level_alone():
    made = [(name, values + (5 * (i % 2)), f"level {i % 2}", 0) for i, (name, values, *_) in enumerate(waves(40))]
    bundle = fitted(prepared(long(made[:30]), {"test_size": 0}), "minirocket", features=400)
    assert [one["label"] for one in bundle.predict([one[1] for one in made[30:]])] == [one[2] for one in made[30:]]


def test_minirocket_shrinks_to_a_deadline_that_has_passed_and_says_so():
    bundle = fitted(parts("label"), "minirocket", deadline=0.0, features=1000)
    assert "it took 700 of 1,000 features" in bundle.model.notes[0]


def test_dtw_is_skipped_with_the_reason_where_it_is_too_slow(monkeypatch):
    monkeypatch.setattr(dtw, "_MOST_CELLS", 1000)
    with pytest.raises(SkippedError, match=r"comparing each request with \d+ training sequences"):
        fitted(parts("label"), "dtw")


@pytest.mark.parametrize(("steps", "band"), [(1, 1), (7, 0), (7, 1), (8, 2), (6, 6)])
def test_warping_distances_equal_the_recurrence(steps, band):
    queries, known = (np.random.default_rng(seed).normal(size=(steps, 2, 3)).astype(np.float32) for seed in (0, 1))
    table = np.full((steps + 1, steps + 1, 3, 3), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(steps, steps):
        if abs(i - j) <= band:
            cost = np.square(queries[i, :, :, None] - known[j, :, None, :]).sum(axis=0)
            table[i + 1, j + 1] = cost + np.min([table[i, j], table[i + 1, j], table[i, j + 1]], axis=0)
    np.testing.assert_allclose(dtw.warping_distances(queries, known, band), np.sqrt(table[-1, -1]), rtol=1e-5)


@pytest.mark.parametrize("columns", [10, 80])
def test_ridge_and_its_left_out_predictions_equal_scikit_learns(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, size=(40, columns))
    y = x[:, :2] + rng.normal(size=(40, 2))
    ours, left_out = ridge.fit_ridge(x.astype(np.float32), y, [columns], {0: [1.0]})
    standard = (x - x.mean(axis=0)) / x.std(axis=0) / columns**0.5
    theirs = RidgeCV(np.logspace(-4, 3, 15)).fit(standard, y)
    np.testing.assert_allclose(ours.predict(x.astype(np.float32)), theirs.predict(standard), atol=2e-3)
    assert np.square(left_out - y).mean() == pytest.approx(-theirs.best_score_, rel=1e-2)


def test_a_transposed_padded_or_gappy_sequence_is_the_same_sequence():
    bundle, values = model("label", "minirocket"), NEW[0][1].copy()
    values[3] = (values[2] + values[4]) / 2
    gappy = [[None, None] if step == 3 else row for step, row in enumerate(values.tolist())]
    forms = [values, {"values": values.T.tolist()}, [*values.tolist(), [None, None]], gappy]
    found = numbers(bundle, forms)
    np.testing.assert_allclose(found, found[[0] * len(forms)], atol=1e-6)
    assert "id" not in bundle.predict(forms)[0]


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ({"values": [1, 2, 3], "id": "x"}, r"The sequence 'x': It has 1 channel, and the model reads 2 \('a', 'b'\)"),
        ({"values": []}, "It has no values"),
        ({"values": [[None, None]]}, "It has no values"),
        ({"values": [[1, 2], [3]]}, r"values\[1\] must be a list of 2 numbers"),
        ({"values": [[1, 2], [3, True]]}, r"values\[1\]\[1\] is True, not a number"),
        ({"values": [[1, [2]]]}, r"values\[0\]\[1\] is \[2\], not a number"),
        ({"values": [[1, 10**400]]}, "too large"),
        ({"values": "1,2"}, "must be a list of numbers"),
        ({"value": [1]}, "Unknown key 'value'"),
        ("some text", "must be an object with 'values'"),
        ({"values": np.zeros((MOST_STEPS + 1, 2))}, "100,001 steps, and the limit is 100,000"),
        ({"values": [0] * (MOST_VALUES + 1)}, "the limit for one sequence is 1,000,000"),
    ],
)
def test_a_bad_instance_is_refused_by_name(instance, message):
    with pytest.raises(InputError, match=message):
        model("label", "majority").predict([instance])


@pytest.mark.parametrize(
    ("change", "drifted"),
    [
        (lambda values: values, set()),
        (lambda values: values * [10, 1], {"channel_values"}),
        (lambda values: values + np.array([0, 5]), {"channel_values"}),
        (lambda values: np.tile(values, (3, 1)), {"sequence_length"}),
    ],
)
def test_a_change_of_unit_level_or_length_is_drift(change, drifted, tmp_path):
    (bundle := model("score", "mean")).save(tmp_path / "bundle")
    write_profile(tmp_path / "bundle", parts("score").train)
    monitor, instances = Monitor.of(tmp_path / "bundle", bundle), bundle.parse([change(one[1]) for one in NEW])
    monitor.observe(instances, bundle.predict(instances))
    assert len(monitor.signals()) == 2
    assert {signal.name for signal in monitor.signals() if signal.drifted} == drifted


def test_minirocket_predicts_each_fold_without_its_labels():
    rows, task = Folds.of(parts("label").train, parts("label").validation).rows, parts("label").task
    learner = catalog.learner(task, "minirocket")
    for labels, low, high in [(rows["label"], 0.9, 1), (np.random.default_rng(0).permutation(rows["label"]), 0, 0.6)]:
        folds = Folds(rows.assign(label=labels))
        crossed = learner.cross_validate(folds, learner.Config(features=400), FitContext("accuracy"))
        outputs = [output for fold in crossed.outputs for output in fold]
        assert low <= task.score_outputs(outputs, {}, task.cases(folds.first(5), None)).metrics["accuracy"] <= high


def test_the_gate_sees_a_change_of_channels():
    table, old = long(waves(channels=2), "score"), model("score", "mean")
    for channels, changes in [("a,b", 0), ("b,a", 1), ("a", 1)]:
        new = fitted(prepared(table, channels=channels), "mean")
        assert len(list(new.task.Evaluator().input_changes(new.manifest, old.manifest))) == changes


@pytest.mark.parametrize(
    ("target", "titles"), [("label", {"fast", "slow", "still"}), ("score", {"lowest scores", "highest scores"})]
)
def test_the_report_draws_each_channel_of_some_held_out_sequences(target, titles):
    report = parts(target).task.Report({"winner": {"family": "dtw"}}, {}, lambda: parts(target).validation)
    (section,), figure = report.sections(), Figure()
    section.chart(figure)
    assert {axes.get_title() for axes in figure.axes} == {*titles, ""}
    assert len(figure.axes) == 2 * len(titles)
    assert all(axes.lines for axes in figure.axes)


@pytest.mark.parametrize(
    ("fold", "crossed", "winner"), [(14, 0.9, "minirocket"), (40, 0.95, "minirocket"), (40, 0.8, "cnn")]
)
def test_a_network_that_is_perfect_on_one_fold_wins_only_with_a_clear_lead(fold, crossed, winner):
    task, made = parts("label").task, waves(fold)
    truth = [one[2] for one in made]
    card = task.score_outputs(
        list(task.spec.encode(truth)), {}, EvaluationSet([Recording(one[1]) for one in made], truth)
    )
    assert card.metrics["accuracy"] == 1
    lucky = Candidate("cnn", cautious_error(card, "accuracy", task.metrics["accuracy"], fold), 1, "neural")
    assert choose_winner([Candidate("minirocket", -crossed, 1), lucky], None)[0] == winner
