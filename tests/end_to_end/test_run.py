import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml
from mlflow import MlflowClient
from ray.tune import ExperimentAnalysis

import seqarena
from tests import toys
from tests.end_to_end.conftest import HOSTILE_LABEL
from tests.end_to_end.product import document


def rows(result):
    return {row["family"]: row for row in result["leaderboard"]}


def children(result):
    client = MlflowClient(result["mlflow"]["tracking_uri"])
    parent = client.get_run(result["mlflow"]["run_id"])
    found = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    return client, parent, found


def test_a_seasonal_series_is_won_tested_and_registered(sales):
    assert (sales["name"], sales["task"], sales["metric"]) == ("sales", "forecast", "mase")
    assert {family: row["trials"] for family, row in rows(sales).items()} == {
        "naive": 1,
        "seasonal_naive": 1,
        "lstm": 2,
    }
    assert sales["comparison"]["baseline"] == "seasonal_naive"
    assert sales["verdict"] == "beats_baseline"
    winner = sales["winner"]
    assert (winner["family"], winner["version"], winner["alias"]) == ("lstm", 1, "champion")
    low, high = rows(sales)["lstm"]["test_interval"]
    assert low < winner["test"]["mase"] < high
    assert (Path(winner["bundle"]).parent / "tested" / "manifest.json").exists()


def test_the_same_command_again_skips_every_stage(sales, folder, race, sales_flags):
    again = race("run", folder / "sales.csv", *sales_flags)
    assert set(sales["stages"].values()) == {"ran"}
    assert set(again["stages"].values()) == {"skipped"}
    assert again["winner"] == sales["winner"]


@pytest.mark.slow
def test_changed_test_values_change_neither_validation_scores_nor_the_winner(sales, folder, race, sales_flags):
    changed = toys.sales()
    changed.loc[changed.groupby("shop").tail(16).index, "sales"] *= -3
    changed.to_csv(folder / "changed.csv", index=False)
    other = race("run", folder / "changed.csv", *sales_flags)  # another name, so that the search really runs again

    assert other["stages"]["search"] == "ran"
    for family, row in rows(sales).items():
        assert (rows(other)[family]["validation"], rows(other)[family]["settings"]) == (
            row["validation"],
            row["settings"],
        )
        assert rows(other)[family]["test"] != row["test"]
    assert other["winner"]["family"] == sales["winner"]["family"]
    assert other["data_version"] != sales["data_version"]


def test_the_input_is_stored_by_hash_and_the_search_cannot_depend_on_the_test_part(sales, folder, workspace):
    stages = yaml.safe_load((workspace / "experiments" / "sales" / "dvc.lock").read_text())["stages"]
    assert list(stages) == ["ingest", "validate", "prepare", "search", "evaluate", "refit", "register"]
    assert not any("test" in dependency["path"] for dependency in stages["search"]["deps"])
    digest = stages["ingest"]["deps"][0]["md5"]
    stored = workspace / "cache" / "files" / "md5" / digest[:2] / digest[2:]
    assert stored.read_bytes() == (folder / "sales.csv").read_bytes()


def test_mlflow_has_a_child_run_with_curves_and_costs_for_each_trial(sales):
    client, parent, found = children(sales)
    assert sorted(run.info.run_name for run in found) == ["lstm #1", "lstm #2", "naive #1", "seasonal_naive #1"]
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics["test_mase"] == sales["winner"]["test"]["mase"]
    assert {"dvc.lock", "experiment.yaml"} <= {file.path for file in client.list_artifacts(parent.info.run_id)}
    lstm = next(run for run in found if run.info.run_name == "lstm #1")
    assert {"epoch_seconds", "steps_to_best", "parameters", "latency_ms", "validation_mase"} <= lstm.data.metrics.keys()
    assert (lstm.data.params["width"], lstm.data.params["data_version"]) == ("16", sales["data_version"])
    assert len(client.get_metric_history(lstm.info.run_id, "validation_loss")) == 3
    *curve, kept = (point.value for point in client.get_metric_history(lstm.info.run_id, "validation_mase"))
    assert (len(curve), kept) == (3, lstm.data.metrics["validation_mase"])


def test_tunes_viewers_show_each_trial_with_its_hyperparameters_and_validation_curve(sales):
    analysis = ExperimentAnalysis(path := sales["tune"]["path"])
    assert sorted(trial.config["family"] for trial in analysis.trials) == ["lstm", "lstm", "naive", "seasonal_naive"]
    best = analysis.get_best_trial("validation_mase", "min")
    assert sales["winner"]["settings"].items() <= best.config.items()
    assert best.last_result["validation_mase"] == sales["winner"]["validation"]["mase"]
    curve = analysis.trial_dataframes[best.trial_id].dropna(subset="epoch")
    assert list(curve["epoch"]) == [1, 2, 3]
    assert curve["validation_mase"].min() == pytest.approx(best.last_result["validation_mase"], rel=0.1)
    assert (Path(best.checkpoint.path) / "bundle" / "manifest.json").exists()
    (events,) = Path(path, best.trial_id).glob("events.out.tfevents.*")
    assert b"ray/tune/validation_mase" in events.read_bytes()
    # An ended trial's state is cut down, but not by what a reader asks for.
    assert analysis.get_best_checkpoint(best, "validation_mase", "min").path == best.checkpoint.path
    assert analysis.get_best_trial("training_iteration", "max").config["family"] == "lstm"
    assert best.last_result["config"] == best.config
    assert not all("should_checkpoint" in trial.metric_analysis for trial in analysis.trials)


def test_trials_lists_a_finished_search(sales, reviews, workspace):
    trials = seqarena.trials("sales", workspace=workspace)["trials"]
    assert sorted((trial["family"], trial["status"], trial["epochs"]) for trial in trials) == [
        ("lstm", "finished", 3),
        ("lstm", "finished", 3),
        ("naive", "finished", 0),
        ("seasonal_naive", "finished", 0),
    ]
    assert (sales["winner"]["settings"], sales["winner"]["validation"]) in [
        (trial["settings"], trial["validation"]) for trial in trials
    ]
    diverged = [t for t in document("trials", "reviews", "--workspace", workspace)["trials"] if t["family"] == "rnn"]
    assert {(trial["status"], "clipping is off" in trial["reason"]) for trial in diverged} == {("failed", True)}
    with pytest.raises(seqarena.InputError, match="Did you mean 'sales'"):
        seqarena.trials("sale", workspace=workspace)


def test_a_diverged_or_unavailable_family_is_explained_and_the_race_goes_on(reviews):
    reasons = {absent["family"]: absent["reason"] for absent in reviews["skipped"]}
    assert "offline" in reasons["hf:nobody/no-such-model"]
    assert "clipping is off" in reasons["rnn"]
    assert (reviews["winner"]["family"], reviews["verdict"]) == ("cnn", "beats_baseline")
    assert reviews["non_neural_comparison"]["baseline"] == "majority"


@pytest.mark.slow
def test_no_note_recommends_a_model_that_was_chosen_and_then_skipped(tmp_path, address):
    toys.reviews().to_csv(tmp_path / "reviews.csv", index=False)
    nothing_cached = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    flags = ["--budget=1m", "--trials=1", "--address", address, "--gpus-per-worker=0"]
    result = document("run", "reviews.csv", *flags, cwd=tmp_path, env=nothing_cached)
    offline = [absent["family"].removeprefix("hf:") for absent in result["skipped"] if "offline" in absent["reason"]]
    assert offline
    assert [note for note in result["notes"] if any(model in note for model in offline)] == []


def test_the_search_keeps_to_the_users_choices_and_reruns_the_finalist_with_seeds(reviews):
    cnn = [run.data.params for run in children(reviews)[2] if run.data.params["family"] == "cnn"]
    assert sorted(params["seed"] for params in cnn) == ["0", "0", "1"]
    assert all(params["width"] in ("16", "32") and 3e-3 <= float(params["learning_rate"]) <= 1e-2 for params in cnn)
    assert rows(reviews)["cnn"]["seed_spread"]["seeds"] == 2


def test_reports_are_self_contained_and_keep_users_text_as_text(sales, reviews, places):
    pages = [Path(result["report"]).read_text() for result in (sales, reviews, places.to_dict())]
    for page in pages:
        assert page.count("<script") == (page is pages[0])  # a forecast's own, which picks the series
        assert not re.search(r'(src|href)="(?!#)', page)
        assert "<svg" in page
    assert "Forecasts on the test window" in pages[0]
    assert "Stationarity" in pages[0]
    assert all(part in pages[0] for part in ("The forecast", "Progress of the search", sales["headline"]))
    assert "Confusion" in pages[1]
    assert "&lt;script&gt;" in pages[1]
    assert "Entities by type" in pages[2]


def test_the_python_api_returns_a_leaderboard_and_a_model(places, workspace):
    assert set(places.leaderboard["family"]) == {"lookup", "feature_crf"}
    assert places.leaderboard["test_f1"].min() > 0.95
    assert places.winner["family"] == "lookup"  # as good, and simpler
    (prediction,) = seqarena.load("places@champion", workspace=workspace).predict("Ada visited New York.")
    assert prediction["entities"][1] == {"type": "LOC", "text": "New York", "start": 12, "end": 20}


def test_a_forecaster_continues_its_training_series_and_is_scored_on_their_future(sales, folder, workspace):
    north, south = document("predict", "sales", "--workspace", workspace)["predictions"]
    assert (north["id"], north["time"]) == ("north", ["2023-01-01", "2023-02-01"])
    future = toys.sales(months=98).groupby("shop").tail(2)
    assert south["forecast"] == pytest.approx(list(future["sales"][2:]), rel=0.1)

    future.to_csv(folder / "future.csv", index=False)
    errors = abs(future["sales"] - [*north["forecast"], *south["forecast"]])
    scored = document("evaluate", "sales/1", folder / "future.csv", "--workspace", workspace)
    assert scored["metrics"]["mae"] == pytest.approx(errors.mean())


def test_a_moved_bundle_predicts_with_no_workspace(reviews, tmp_path):
    moved = shutil.copytree(reviews["winner"]["bundle"], tmp_path / "moved")
    (tmp_path / "lines.txt").write_text("a superb story\n\nthe plot was awful\n")
    document("predict", moved, tmp_path / "lines.txt", "--output", tmp_path / "out.jsonl", cwd=tmp_path)
    first, _, last = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (first["label"], last["label"]) == ("NA", HOSTILE_LABEL)
    assert not (tmp_path / "arena").exists()


def test_report_shows_a_finished_run_again(sales, workspace):
    shown = document("report", "sales", "--workspace", workspace)
    assert (shown["leaderboard"], shown["report"]) == (sales["leaderboard"], sales["report"])


@pytest.mark.parametrize(
    ("model", "cause"), [("sale", "Did you mean 'sales'"), ("sales@best", "no alias"), ("sales/9", "no version 9")]
)
def test_an_unknown_model_is_refused_with_the_cause(sales, workspace, model, cause):
    with pytest.raises(seqarena.InputError, match=cause):
        seqarena.load(model, workspace=workspace)


def test_a_lost_version_folder_comes_back_from_mlflow(places, workspace):
    shutil.rmtree(workspace / "models" / "places" / "1")
    assert seqarena.load("places", workspace=workspace).family == "lookup"
    assert places.report.exists()


@pytest.mark.slow
def test_a_new_store_never_serves_the_old_stores_model_under_its_numbers(places, address, tmp_path, monkeypatch):
    workspace = tmp_path / "arena"
    shutil.copytree(places.report.parent, workspace / "models" / "places" / "1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///relative.db")
    options = {"name": "places", "trials": 1, "address": address, "workspace": workspace}
    result = seqarena.run(toys.reviews(), families=["tfidf"], **options)

    assert result.winner["version"] == 1
    assert seqarena.load("places", workspace=workspace).task == "classify"
    assert len(list(workspace.glob("models/places/replaced-1-*/bundle"))) == 1
    assert list(tmp_path.rglob("relative.db")) == [tmp_path / "relative.db"]
