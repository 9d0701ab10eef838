"""`evaluate` scores only what a model has not seen."""

import shutil

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.splitting import evaluator
from seqarena.components.tasks.classify.baselines import Tfidf
from tests import toys
from tests.shared import shared_file

pytestmark = pytest.mark.filterwarnings("error:.*cannot be known")


def noise(rows, seed=0):
    """Texts with random labels, which a model can only learn by heart."""
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"w{number}" for number in rng.integers(2000, size=12)) for _ in range(rows)]
    return pd.DataFrame({"text": texts, "label": rng.choice(["yes", "no"], rows)})


def evaluated(model, frame, status=0):
    frame.to_csv("data.csv", index=False)
    return model.run("evaluate", "data.csv", status=status)


def test_a_classifier_is_scored_on_the_test_part_of_its_own_file_and_on_new_rows(model):
    parts = model.add(noise(300), "tfidf")
    own = evaluated(model, noise(300))
    assert own["scored"] == {"used": len(parts.test), "dropped": 300 - len(parts.test)}
    assert own["metrics"]["accuracy"] < 0.7
    copies = parts.train[["text", "label"]].assign(text=parts.train["text"] + " !")
    assert evaluated(model, pd.concat([copies, noise(40, seed=1)]))["scored"] == {"used": 40, "dropped": len(copies)}
    assert "Give data that it has not seen" in evaluated(model, copies, status=2)


def test_the_command_loads_the_model_once_and_after_the_search_for_near_copies(model, monkeypatch):
    model.add(noise(100), "tfidf")
    steps, search, load = [], evaluator.unseen_rows, Tfidf.load
    monkeypatch.setattr(evaluator, "unseen_rows", lambda *given: steps.append("search") or search(*given))
    monkeypatch.setattr(Tfidf, "load", lambda *given: steps.append("load") or load(*given))
    assert evaluated(model, noise(4200, seed=1))["scored"]["used"] == 4200  # more than a batch
    assert steps == ["search", "load"]


def test_a_bundle_folder_and_its_copy_are_traced_to_their_run(model, tmp_path):
    parts = model.add(noise(300), "tfidf")
    bundle = model.folder(1) / "bundle"
    for loaded in (
        seqarena.load(bundle, workspace=tmp_path / "elsewhere"),
        seqarena.load(shutil.copytree(bundle, tmp_path / "copy"), workspace=model.workspace.root),
    ):
        assert loaded.evaluate(noise(300)).scored["used"] == len(parts.test)


def test_a_fit_is_scored_as_it_was_tested_and_its_bundle_alone_says_what_it_cannot_know(tmp_path):
    fitted = seqarena.fit(noise(300), family="tfidf", output=tmp_path / "bundle")
    assert fitted.model.evaluate(noise(300)) == pytest.approx(fitted.test)
    alone = seqarena.load(tmp_path / "bundle", workspace=tmp_path / "arena")
    with pytest.raises(seqarena.InputError, match="data that the model was trained on"):
        alone.evaluate(noise(300))
    with pytest.warns(UserWarning, match="cannot be known"):
        assert alone.evaluate(noise(40, seed=1)).scored == {"used": 40, "dropped": 0}


def test_a_test_file_of_template_texts_is_scored_whole_as_in_the_fit():
    data, test = (pd.read_csv(shared_file(f"intent/banking77_{part}.csv"))[::3] for part in ("train", "test"))
    fitted = seqarena.fit(data, family="majority", test=test)
    assert fitted.model.evaluate(test).scored == {"used": len(test), "dropped": 0}


def test_a_language_model_is_scored_on_new_text_alone(tmp_path):
    old, new = ("".join(f"{text}\n" for text in noise(rows, seed)["text"]) for rows, seed in [(300, 0), (40, 1)])
    (tmp_path / "old.txt").write_text(old)
    (tmp_path / "both.txt").write_text(old[: len(old) // 2].rpartition("\n")[0] + "\n" + new)
    fitted = seqarena.fit(tmp_path / "old.txt", task="generate", family="ngram")
    assert 0.7 * len(new) < fitted.model.evaluate(tmp_path / "both.txt").scored["used"] <= len(new)


def test_a_forecaster_is_scored_on_later_values_or_else_as_it_was_tested(model):
    sales = toys.sales(months=99)
    old = sales[sales["month"] < "2023"]
    model.add(old, "seasonal_naive", horizon=3, test_size=6)
    assert evaluated(model, sales)["scored"] == {"used": 6, "dropped": 192}
    own = evaluated(model, old)
    assert own["scored"] == {"used": 12, "dropped": 180}
    assert "as it was tested" in own["notes"][0]
    assert evaluated(model, old.replace({"north": "A", "south": "B"}))["scored"] == own["scored"]
    assert "has seen this data" in evaluated(model, old[old["month"] < "2022"], status=2)


def test_the_refitted_forecaster_never_answers_for_the_test_part(model):
    walk = pd.DataFrame({"value": np.random.default_rng(0).normal(size=200).cumsum() + 100})
    options = {"horizon": 2, "test_size": 20}
    model.add(walk, "naive", **options)
    shutil.rmtree(model.folder(1) / "tested")
    assert "tested" in evaluated(model, walk, status=2)
    fitted = seqarena.fit(walk, family="naive", **options)
    assert fitted.model.evaluate(walk) == pytest.approx(fitted.test)


def test_other_series_are_scored_on_their_ends_and_a_bundle_alone_goes_by_its_cutoffs(model, tmp_path):
    model.add(toys.sales(), "seasonal_naive", horizon=3)
    others = toys.sales(seed=1).replace({"north": "east", "south": "west"})
    assert evaluated(model, others)["scored"] == {"used": 30, "dropped": 0}
    alone = seqarena.load(shutil.copytree(model.folder(1) / "bundle", tmp_path / "moved"), workspace=tmp_path / "none")
    assert alone.evaluate(toys.sales(months=99)).scored == {"used": 6, "dropped": 192}
    with pytest.raises(seqarena.InputError, match="has seen this data"):
        alone.evaluate(toys.sales())
