"""A workspace that a release stored, under whichever MLflow is installed now."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import seqarena
from seqarena.pipelines.registry.listing import list_models
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace
from tests.end_to_end.product import approximately
from tests.end_to_end.product import seqarena as run_command
from tests.registered import register
from tests.stored.write_workspace import DUMP, EXPECTED, ORIGIN, rename

HERE = Path(__file__).parent
# On SQLite, the schema before the stored one has the same tables, so MLflow would not upgrade it by itself.
EARLIER = "8b6ad64cb8f5"


def restored(folder, revision=None, release="v1"):
    arena = shutil.copytree(HERE / f"workspace-{release}", folder / "arena")
    rename(arena, ORIGIN, str(folder))
    with closing(sqlite3.connect(arena / "mlflow.db")) as database, database:
        database.executescript((arena / DUMP).read_text())
        if revision:
            database.execute("UPDATE alembic_version SET version_num = ?", [revision])
    return Workspace.at(arena)


def contents(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


@pytest.mark.parametrize(("release", "revision"), [("v1", None), ("v1", EARLIER), ("0.7.0", None)])
def test_it_still_predicts_shows_its_result_lists_its_versions_and_takes_another(release, revision, tmp_path):
    workspace = restored(tmp_path, revision, release)
    shown = run_command("report", "sales", "--workspace", workspace.root)
    assert (shown.returncode, "theta" in shown.stdout) == (0, True)
    expected = json.loads((workspace.root / EXPECTED).read_text())
    assert seqarena.load("sales@champion", workspace=workspace.root).predict() == approximately(expected)
    assert register(workspace, "sales", HERE / "v1" / "forecast-seasonal_naive") == 2
    assert seqarena.load("sales@challenger", workspace=workspace.root).family == "seasonal_naive"
    (model,) = list_models(workspace, "sales")
    assert {version["version"] for version in model["versions"]} == {1, 2}


def test_a_stored_classifier_keeps_the_confidence_that_was_fitted_for_it(tmp_path):
    root = restored(tmp_path, release="0.7.0").root
    model, result = seqarena.load("reviews", workspace=root), root / "models" / "reviews" / "1" / "result.json"
    assert model.min_confidence == json.loads(result.read_text())["abstention"]["min_confidence"]
    assert [one["label"] for one in model.predict(["a superb story", "a really dull story"])] == ["good", "bad"]


def test_an_upgrade_leaves_a_copy_of_the_database_as_it_was(tmp_path):
    workspace = restored(tmp_path, EARLIER)
    before = contents(workspace.database)
    open_store(workspace)
    assert contents(workspace.root / f"mlflow.db.{EARLIER}") == before != contents(workspace.database)


def test_a_migration_that_fails_changes_nothing(tmp_path):
    workspace = restored(tmp_path, "e7d1f4b2a9c6")  # whose next migration adds columns that are there already
    before = contents(workspace.database)
    with pytest.raises(seqarena.InputError, match="Cannot use the MLflow store"):
        open_store(workspace)
    assert contents(workspace.database) == before


def test_the_database_of_a_newer_mlflow_is_refused_and_left_alone(tmp_path):
    workspace = restored(tmp_path, "of-the-future")
    before = contents(workspace.database)
    with pytest.raises(seqarena.InputError, match="written by a newer MLflow"):
        open_store(workspace)
    assert (contents(workspace.database), list(workspace.root.glob("mlflow.db.*"))) == (before, [])


def test_a_store_that_the_user_named_is_theirs_to_upgrade(tmp_path, monkeypatch):
    theirs = restored(tmp_path, EARLIER).database
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{theirs}")
    with pytest.raises(seqarena.InputError, match="mlflow db upgrade"):
        open_store(Workspace.at(tmp_path / "another"))
