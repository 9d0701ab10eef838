"""Families that come from one more table line, or from another package."""

import re
import shutil

import pytest
import torch

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from tests import toys, written
from tests.extending.additions import EXAMPLES, FAMILY_LINE, TASK_LINE, installed

TINY = {"width": 16, "layers": 1}
ENTRY_POINTS = {
    "theirs": "my_families.fading:Fading",
    "bag": "my_families.bag:Bag",
    "lstm": "my_families.bag:Bag",
    "tfidf": "my_families.bag:Bag",
    "unready": "my_families.unready:Unready",
    "impostor": "my_families.bag:BagConfig",
}
PROBLEMS = {
    "classify": (toys.reviews, SplitOptions(), {"epochs": 15, "vectors": None}, "a superb film"),
    "forecast": (toys.sales, SplitOptions(horizon=2), {"epochs": 1}, {"values": list(range(1, 60))}),
}


@pytest.fixture
def site(tmp_path):
    with installed(tmp_path / "site", "my_families", ENTRY_POINTS, unready="import a_library_that_is_missing") as site:
        yield site


def prepared(task):
    if task not in PROBLEMS:
        return written.prepared(task)
    return catalog.task_class(task).prepare(read_frame(PROBLEMS[task][0](), ReadOptions(), task), PROBLEMS[task][1])


def fitted(task, family, **settings):
    parts = prepared(task)
    cases, fit_context = parts.task.cases(parts.validation, parts.train), FitContext(next(iter(parts.task.metrics)))
    settings = catalog.learner(parts.task, family).known(TINY) | settings
    return fit(parts.task, family, settings, parts.train, cases, fit_context)


def test_a_packages_families_race_after_ours_where_they_can(site):
    assert catalog.family_names(prepared("classify").task) == ["majority", "tfidf", *catalog.FAMILIES, "bag", "theirs"]
    for task in ("forecast", "generate", "translate"):
        assert {"bag", "theirs"} & {*catalog.family_names(prepared(task).task)} == {"theirs"}
    with pytest.raises(seqarena.InputError, match="'bag' cannot read values"):
        catalog.learner(prepared("forecast").task, "bag")
    assert type(catalog.learner(prepared("classify").task, "lstm").family).__name__ == "Lstm"


@pytest.mark.parametrize(("task", "family"), [("classify", "theirs"), ("classify", "bag"), ("forecast", "theirs")])
def test_a_packages_family_fits_and_its_bundle_reloads(site, task, family):
    *_, settings, instance = PROBLEMS[task]
    result = fitted(task, family, **settings)
    result.bundle.save(site / "bundle")
    assert Bundle.load(site / "bundle").predict([instance]) == result.bundle.predict([instance])
    assert task != "classify" or result.scorecard.metrics["accuracy"] > 0.9
    assert catalog.learner(result.bundle.task, family).space()


def test_a_packages_mixer_writes_and_its_bundle_asks_for_the_package(site):
    bundle, brief = fitted("generate", "theirs", epochs=1).bundle, {"max_new_tokens": 4}
    bundle.save(site / "bundle")
    (prediction,) = Bundle.load(site / "bundle").predict(["the dog"], brief)
    assert prediction["text"]
    assert [prediction] == bundle.predict(["the dog"], brief)

    shutil.rmtree(site / "my_families-1.0.dist-info")
    with pytest.raises(seqarena.InputError, match="needs the family 'theirs', which is not installed"):
        seqarena.load(site / "bundle")


def test_a_backbone_that_never_looks_ahead_can_generate(site, monkeypatch):
    monkeypatch.setattr("my_families.bag.Bag.modes", frozenset({"encode", "causal"}))
    bundle = fitted("generate", "bag", epochs=1).bundle
    assert bundle.predict(["the dog"], {"max_new_tokens": 4})[0]["text"]


@pytest.mark.parametrize("task", ["classify", "generate"])
def test_a_broken_family_is_explained_and_stops_no_other(site, task):
    own = prepared(task).task
    broken = catalog.broken_families(own)
    assert broken.keys() >= {"unready", "impostor", "lstm (my_families.bag:Bag)"}
    assert broken.keys().isdisjoint(catalog.family_names(own))
    assert catalog.learner(own, "theirs").kind == "neural"
    for name, cause in [("unready", "No module named 'a_library_that_is_missing'"), ("impostor", "extends neither")]:
        assert cause in broken[name]
        with pytest.raises(seqarena.InputError, match=f"'{name}' cannot be used.*package my_families.*{cause}"):
            catalog.learner(own, name)


def test_a_mixer_takes_one_file_and_one_table_line(add_to_tree, monkeypatch):
    add_to_tree(families := dict(catalog.FAMILIES), *FAMILY_LINE)
    monkeypatch.setattr(catalog, "FAMILIES", families)
    assert all("fading" in catalog.family_names(prepared(task).task) for task in ("forecast", "translate"))
    result = fitted("classify", "fading", **PROBLEMS["classify"][2])
    assert result.scorecard.metrics["accuracy"] > 0.9


@pytest.mark.parametrize("causal", [False, True])
def test_the_example_mixer_sees_neither_padding_nor_the_future(site, causal):
    from my_families.fading import FadingMean

    mixer, x = FadingMean(4, causal=causal), torch.randn(1, 6, 4)
    mask = torch.arange(6)[None] < (6 if causal else 3)
    torch.testing.assert_close(mixer(x, mask)[:, :3], mixer(x[:, :3], mask[:, :3]))


def test_the_manual_shows_the_code_that_is_tested():
    manual = (EXAMPLES.parents[2] / "docs" / "extending.md").read_text()
    tested = [file.read_text() for file in EXAMPLES.glob("*.py")]
    shown = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert len(shown) == len(tested)
    assert all(any(block in code for code in tested) for block in shown)
    assert all(f'"{name}": "{entry}"' in manual for name, entry in (TASK_LINE, FAMILY_LINE))
