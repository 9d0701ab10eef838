"""Covariates from the flags, through the first stages' files, to a model's predictions."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.cli.output import display
from seqarena.components.core.bundle import copy_bundle
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment import project as files
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.tables import history, joined, read_table, read_task, write_table
from seqarena.pipelines.intake.datasets import data_version
from seqarena.pipelines.stages import ingest, prepare, validate
from seqarena.runtime.workspace import HISTORY

NAMED = {"known_covariates": ["promo"], "past_covariates": "visits", "static_covariates": "region", "horizon": 3}


def shops(future=3):
    days, rng = pd.date_range("2024-01-01", periods=60 + future), np.random.default_rng(0)
    tables = []
    for name, region in (("a", "north"), ("b", "south")):
        sales, visits = (np.append(rng.poisson(mean, 60), [np.nan] * future) for mean in (20, 90))
        columns = {"sales": sales, "promo": rng.choice(["none", "flyer"], len(days)), "visits": visits}
        tables.append(pd.DataFrame({"shop": name, "date": days, **columns, "region": region}))
    return pd.concat(tables, ignore_index=True)


def model_of(table, folder):
    """What the stages leave behind, with `naive` for a winner."""
    table.to_csv(folder / "shops.csv", index=False)
    project = files.Project(folder / "arena" / "projects" / "shops")
    experiment = Experiment.build(str(folder / "shops.csv"), NAMED)
    project.lay_out(experiment, files.Invocation(command="run", deadline=None))
    with Channel("never joined", supervised=False) as channel:  # with an address, it sets up no Ray of its own
        for stage in (ingest, validate, prepare):
            stage.run(project, channel)
    rows = joined(*(read_table(project.root / part) for part in (files.TRAIN, files.VALIDATION, files.TEST)))
    fit(read_task(project), "naive", {}, rows, None, FitContext("mase")).bundle.save(folder / "fitted")
    copy_bundle(folder / "fitted", folder / "final" / "bundle", roles=Roles(**project.read(files.OUTLINE)["roles"]))
    write_table(history(project, rows), folder / "final" / HISTORY)
    return seqarena.load(folder / "final" / "bundle", workspace=folder / "arena")


def test_the_future_in_the_training_file_serves_predict_and_is_not_scored(tmp_path):
    model = model_of(shops(), tmp_path)
    predictions = model.predict()
    assert predictions[0]["time"] == ["2024-03-01", "2024-03-02", "2024-03-03"]
    assert predictions == model.predict(shops()) == model.predict(tmp_path / "shops.csv")
    later = shops().assign(date=lambda table: table["date"] + pd.Timedelta(days=60))
    assert model.evaluate(later) == model.evaluate(later.dropna())


def test_a_series_that_has_ended_needs_no_future(tmp_path):
    model = model_of(pd.concat([shops(), shops()[:30].assign(shop="shut")]), tmp_path)
    with pytest.warns(UserWarning, match="ended long before the rest: 'shut'"):
        assert [(one["id"], one["time"][0]) for one in model.predict()] == [("a", "2024-03-01"), ("b", "2024-03-01")]


def test_without_a_future_predict_says_how_to_give_one(tmp_path):
    model = model_of(shops(future=0), tmp_path)
    for data in (None, shops(future=2)):
        with pytest.raises(seqarena.InputError, match=r"3 rows that have .* and an empty target"):
            model.predict(data)


def test_inspect_lists_the_covariates(capsys):
    outline = seqarena.inspect(shops(), **NAMED)
    assert [(one["name"], one["kind"], one["type"]) for one in outline["covariates"]] == [
        ("promo", "known", "category"),
        ("visits", "past", "number"),
        ("region", "static", "category"),
    ]
    assert (outline["roles"]["known_covariates"], outline["series"][0]["missing"]) == (["promo"], 0)
    display.outline(outline)
    assert "words (2)" in capsys.readouterr().out


@pytest.mark.parametrize(("visits", "rule"), [(np.inf, "finite numbers"), (np.nan, "a value in some row")])
def test_a_covariate_with_nothing_to_use_fails_validation(visits, rule):
    with pytest.raises(seqarena.InputError, match=f"column 'visits' must .*{rule}"):
        seqarena.inspect(shops().assign(visits=visits), **NAMED)


def test_the_data_version_covers_covariates_and_their_future():
    changed = shops()
    changed.loc[62, "promo"] = "radio"
    options = ReadOptions(known_covariates="promo")
    readings = [(shops(), options), (changed, options), (shops().dropna(), options), (shops().dropna(), ReadOptions())]
    assert len({data_version({"path": read_frame(*reading)}) for reading in readings}) == 4


def test_the_data_version_of_plain_series_is_what_workspaces_have_stored():
    dataset = read_frame(pd.DataFrame({"id": ["a", "a", "it's", "it's"], "t": [1, 2] * 2, "y": 0.5}), ReadOptions())
    rows = [b"path", b"id['a', 'a', \"it's\", \"it's\"]", b"time", np.array([1, 2] * 2), b"value", np.full(4, 0.5)]
    assert data_version({"path": dataset}) == hashlib.sha256(b"".join(rows)).hexdigest()[:32]
