"""A worker on another node has an empty cache: fitting fetches the model, and loading a Bundle never does."""

import shutil

import pandas as pd
import pytest

import seqarena
from seqarena.components.core.bundle import Bundle
from tests.components.hub.server import NAME, remote
from tests.components.imported.tiny import write_model, write_writer
from tests.components.tasks.forecast import toys as series
from tests.components.tasks.forecast.models.test_chronos import bolt
from tests.components.text.toys import dataset, fit, prepare, reviews
from tests.components.writing.toys import echoes

__all__ = ["bolt", "remote"]


@pytest.mark.parametrize("task", ["classify", "fill", "generate", "forecast"])
def test_fitting_downloads_and_loading_does_not(task, request, tmp_path, remote):
    family, settings, instance = f"hf:{NAME}", {"epochs": 0.2}, "the [MASK]"
    if task == "forecast":
        model, prepared = request.getfixturevalue("bolt")[1], series.prepare(series.seasonal(80), horizon=4)
        family, settings, instance = "chronos", {"model": NAME}, {"values": [1, 3, 2]}
    elif task == "generate":
        model, prepared = write_writer(tmp_path / "model", "gpt2"), prepare(echoes(40))
    else:
        model = write_model(tmp_path / "model", "bert", "AutoModelForMaskedLM")
        prepared = prepare(reviews(40) if task == "classify" else dataset(task, text=["the cat sat on a mat .\n"] * 40))
    remote.push(model)

    bundle = fit(prepared, family, validate=False, **settings).bundle
    bundle.save(tmp_path / "bundle")
    shutil.rmtree(remote.cache)
    remote.asked.clear()
    assert Bundle.load(tmp_path / "bundle").predict([instance]) == bundle.predict([instance])
    assert not remote.asked


def test_chronos_is_named_with_its_commit(bolt, remote):
    commit = remote.push(bolt[1], "v1")
    sales = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "sales": [1.5, 3, 2, 5, 4] * 12})
    fit = seqarena.fit(sales, family="chronos", horizon=3, settings={"model": f"{NAME}@v1"})
    assert fit.settings["model"] == f"{NAME}@{commit}"
