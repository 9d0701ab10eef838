import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.hub import choice
from seqarena.components.reading.reader import read_dataset, read_frame
from tests import toys

ROWS, STEPS = toys.scored(120), np.arange(120)
TEXTS, DAYS = ROWS[["text"]], pd.date_range("2024-01-01", periods=120)
TINY = {"width": 16, "layers": 1, "epochs": 10, "learning_rate": 0.02, "vectors": None, "word_dropout": 0}


def read(frame, task=None, **options):
    return read_frame(frame, ReadOptions(**options), task)


@pytest.mark.parametrize(
    ("frame", "task", "target"),
    [
        (ROWS, "regress", "score"),
        (toys.similar(120).assign(genre=["news", "forum"] * 60), "regress", "score"),
        (TEXTS.assign(label=STEPS % 5 / 4), "regress", "label"),
        (TEXTS.assign(rating=STEPS % 9 / 2 + 1), "regress", "rating"),
        (TEXTS.assign(points=70 + STEPS % 30), "regress", "points"),
        (TEXTS.assign(id=STEPS, price=[f"${1000 + step**3:,}" for step in STEPS]), "regress", "price"),
        (ROWS.rename(columns={"text": "review"}).assign(date=DAYS), "regress", "score"),
        (TEXTS.assign(paid=1000 + STEPS**2), "regress", "paid"),
        (TEXTS.assign(stars=STEPS % 5 + 1), "classify", "stars"),
        (TEXTS.assign(score=STEPS % 5 + 1.0), "classify", "score"),
        (TEXTS.assign(label=STEPS % 40), "classify", "label"),
        (TEXTS.assign(category=STEPS % 3 + 1.1), "classify", "category"),
        (TEXTS.assign(price=ROWS["score"], department=["toys", "food"] * 60), "classify", "department"),
        (pd.DataFrame({"date": DAYS, "sales": ROWS["score"], "remark": ROWS["text"]}), "forecast", "sales"),
    ],
)
def test_a_quantity_beside_a_text_is_regressed_and_classes_are_not(frame, task, target):
    dataset = read(frame)
    assert (dataset.task, dataset.roles.target) == (task, target)


def test_stars_are_regressed_on_request():
    assert list(read(TEXTS.assign(stars=STEPS % 5 + 1), "regress").frame["label"][:3]) == [1.0, 2.0, 3.0]


@pytest.mark.parametrize("names", [["s1", "s2", "sim"], ["query", "document", "relevance"]])
def test_two_texts_are_a_pair(names):
    roles = read(toys.similar(60).set_axis(names, axis=1)).roles
    assert [roles.text_column, roles.text_pair_column, roles.target] == names


def test_decimal_commas_and_marks_of_missing_values_are_read(tmp_path):
    cells = [f"{score:.2f}".replace(".", ",") for score in ROWS["score"]]
    cells[:4] = ["", "n/a", "-99", "offen"]
    TEXTS.assign(score=cells).to_csv(tmp_path / "scores.csv", sep=";", index=False)
    dataset = read_dataset(tmp_path / "scores.csv", ReadOptions(missing="-99,offen"))
    assert dataset.task == "regress"
    assert list(dataset.frame["label"]) == pytest.approx([np.nan] * 4 + list(ROWS["score"][4:]), nan_ok=True)
    warnings = seqarena.inspect(tmp_path / "scores.csv", missing="-99,offen")["warnings"]
    assert any("Set aside 4 rows" in warning for warning in warnings)


@pytest.mark.parametrize("task", [None, "regress"])
@pytest.mark.parametrize("word", ["high", "inf"])
def test_a_word_among_the_scores_is_refused_with_its_line(task, word):
    frame = ROWS.astype(str)
    frame.loc[6, "score"] = word
    with pytest.raises(seqarena.InputError, match=rf"'score' must hold a number .* line 7 \('{word}'\)"):
        read(frame, task)


def test_an_unclear_target_is_refused():
    with pytest.raises(seqarena.InputError, match="Any of 'price', 'weight' could be the number"):
        read(TEXTS.assign(price=ROWS["score"], weight=ROWS["score"] + 1))
    with pytest.raises(seqarena.InputError, match="must hold a number"):
        read(toys.reviews(60), "regress")


@pytest.mark.parametrize(("family", "settings"), [("tfidf", {}), ("cnn", TINY)])
def test_it_learns_prices_in_millions(family, settings, tmp_path):
    rows = toys.scored(240).assign(score=lambda frame: 5e7 + 1e6 * frame["score"])
    fitted = seqarena.fit(rows, family=family, settings=settings, output=tmp_path / "model")
    assert fitted.test["rmse"] < rows["score"].std() / 2
    texts = ["the plot was quite awful", "the plot was quite fine"]
    low, high = predictions = seqarena.load(tmp_path / "model").predict(texts)
    assert predictions == fitted.model.predict(texts)
    assert 5e7 < low["value"] < 5.25e7 < high["value"] < 5.6e7


def test_the_mean_can_be_ranked_by_a_correlation():
    fitted = seqarena.fit(ROWS, family="mean", metric="spearman")
    assert fitted.test["spearman"] == 0
    assert fitted.model.predict("any text")[0]["value"] == pytest.approx(ROWS["score"].mean(), abs=0.3)


def test_tfidf_sees_how_alike_a_pair_is_even_in_words_that_it_never_met():
    fitted = seqarena.fit(toys.similar(200), family="tfidf")
    assert fitted.test["spearman"] > 0.9
    same, other = fitted.model.predict(
        [{"text": "zebra quartz", "text_pair": text} for text in ("quartz zebra", "hum")]
    )
    assert same["value"] > other["value"] + 2


@pytest.mark.parametrize("sign", [1, -1])
def test_a_siamese_network_learns_a_similarity_or_a_distance_and_is_symmetric(sign, tmp_path):
    rows = toys.similar(160).assign(score=lambda frame: sign * frame["score"])
    settings = TINY | {"epochs": 5, "pair_encoding": "siamese"}
    assert seqarena.fit(rows, family="dense", settings=settings, output=tmp_path / "model").test["spearman"] > 0.7
    model, texts = Bundle.load(tmp_path / "model"), ["the film was dull", "a dull story"]
    pairs = [{"text": first, "text_pair": second} for first, second in (texts, texts[::-1], ["the cast " * 300, "a"])]
    (alone,), (one, swapped, _) = model.predict(pairs[:1]), model.predict(pairs)
    assert [one["value"], swapped["value"]] == pytest.approx([alone["value"]] * 2, abs=1e-4)


def test_single_texts_cannot_be_compared():
    with pytest.raises(seqarena.InputError, match="compares two texts"):
        seqarena.fit(ROWS, family="cnn", settings=TINY | {"pair_encoding": "siamese"})


def test_only_a_score_of_similarity_gets_a_siamese_sentence_encoder(monkeypatch):
    monkeypatch.setattr(choice, "cpu_flops", lambda **_: 1e11)

    def settings(rows):
        prepared = catalog.task_class("regress").prepare(read(rows), SplitOptions())
        return prepared.task.default_pretrained(prepared.train, prepared.validation, 100, gpu_memory=0).settings

    rows = toys.similar(200)
    assert settings(rows)["pair_encoding"] == "siamese"
    assert "pair_encoding" not in settings(rows.assign(score=toys.scored(200, seed=1)["score"]))
