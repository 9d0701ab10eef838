"""A challenger that takes other inputs than the champion is refused, whatever it scores."""

import pandas as pd
import pytest

from tests import toys

MAIL = toys.reviews(200).rename(columns={"text": "body"})
MAIL = MAIL.assign(subject=toys.reviews(200, seed=1)["text"], folder=MAIL["label"][::-1].to_numpy())
BODY = {"text_column": "body", "target": "label"}
SALES = toys.sales(60).assign(units=lambda frame: frame["sales"].round(), town=lambda frame: frame["shop"] + "ville")
SHOPS = {"target": "sales", "id": "shop", "time": "month"}
PAIRS = pd.DataFrame(toys.reversals(200), columns=["text", "target"])


def foreign(texts, ending):
    return texts.str.replace(r"(\w+)", rf"\1{ending}", regex=True)


def refusal(model):
    refused = model.run("promote", status=3)
    assert (refused["score"], model.aliases()) == (None, {"champion": 1, "challenger": 2})
    return refused["reason"]


@pytest.mark.parametrize(
    ("frame", "task", "family", "before", "change", "cause"),
    [
        (MAIL, "classify", "majority", BODY, {"text_column": "subject"}, "is 'subject', in place of 'body'"),
        (MAIL, "classify", "majority", BODY, {"text_pair_column": "subject"}, "takes pairs"),
        (MAIL, "classify", "majority", BODY, {"target": "folder"}, "target is 'folder'"),
        (MAIL, "translate", "copy", BODY | {"target": "subject"}, {"text_column": "subject", "target": "body"}, "body"),
        (SALES, "forecast", "naive", SHOPS, {"target": "units"}, "target is 'units'"),
        (SALES, "forecast", "naive", SHOPS, {"id": "town"}, "id column is 'town'"),
    ],
    ids=["text", "pair", "label", "direction", "target", "id"],
)
def test_other_columns_are_refused(model, frame, task, family, before, change, cause):
    for reading in (before, before | change):
        model.add(frame[[*reading.values()]], family, task=task, reading=reading)
    assert cause in refusal(model)


@pytest.mark.parametrize(
    ("source", "target", "cause"), [("en", "o", "the other way round"), ("ette", "en", "sources seem to be in another")]
)
def test_other_languages_under_the_same_columns_are_refused(model, source, target, cause):
    for endings in [("o", "en"), (source, target)]:
        frame = pd.DataFrame({side: foreign(PAIRS[side], ending) for side, ending in zip(PAIRS, endings, strict=True)})
        model.add(frame, "copy", task="translate")
    assert cause in refusal(model)


def test_a_tie_at_zero_promotes_nothing(model):
    for _ in range(2):
        model.add(PAIRS.assign(target=foreign(PAIRS["target"], "o")), "copy", task="translate")
    assert "bleu is 0 against 0" in model.run("promote", status=3)["reason"]


def test_a_header_in_another_case_is_the_same_column(model):
    model.add(toys.reviews(200), "majority")
    model.add(toys.reviews(200).rename(columns=str.title), "majority")
    assert model.run("promote")["promoted"]


@pytest.mark.parametrize(("name", "status"), [("Price", 0), ("discount", 3)])
def test_a_covariate_in_another_case_is_the_same_input(model, name, status):
    for column in ("price", name):
        frame = toys.sales(60).assign(**{column: lambda frame: frame.index % 5})
        model.add(frame, "naive", reading=SHOPS | {"known_covariates": [column]})
    assert ("covariates are" in model.run("promote", status=status)["reason"]) == bool(status)


def test_labels_in_another_case_do_not_cost_the_champion_its_score(model):
    model.add(toys.reviews(200), "tfidf")
    model.add(toys.reviews(200).assign(label=lambda frame: frame["label"].str.upper()), "majority")
    assert model.run("promote", status=3)["previous_score"] > 0.9
