import json

import pandas as pd
import pytest

import seqarena
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_dataset, read_frame
from seqarena.components.tasks.multilabel.schema import unpacked
from tests import toys

ROWS = toys.tagged(60, fewest=0)
EXPECTED = [sorted(labels) for labels in ROWS["labels"]]


def written(form, rows=ROWS):
    return rows.assign(labels=rows["labels"].map(form))


def indicators(yes=1, no=0, rows=ROWS):
    return rows[["text"]].assign(
        **{name: [yes if name in own else no for own in rows["labels"]] for name in toys.TOPICS}
    )


def with_labels(cells, column="label"):
    return ROWS[["text"]].assign(**{column: (cells * len(ROWS))[: len(ROWS)]})


def read(frame, task=None, **options):
    return read_frame(frame, ReadOptions(**options), task)


def labels_of(dataset):
    assert dataset.task == "multilabel"
    return list(map(unpacked, dataset.frame["label"]))


FORMS = {
    **{f"joined by {mark!r}": written(mark.join) for mark in ["|", " | ", "#", ";", ",", ", ", "+", "/", " "]},
    "a trailing mark": written(lambda labels: "".join(f"{label};" for label in labels)),
    "sorted": written(lambda labels: ",".join(sorted(labels))),
    "python": written(str),
    "json": written(json.dumps),
    "tuples": written(lambda labels: str(tuple(labels))),
    "postgresql": written(lambda labels: "{" + ",".join(labels) + "}"),
    "another header": written("|".join).rename(columns={"labels": "about"}),
    "zeros and ones": indicators(),
    "booleans": indicators(True, False),
    "crosses": indicators("x", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_csv_gives_the_same_labels(form, tmp_path):
    FORMS[form].to_csv(tmp_path / "data.csv", index=False)
    assert labels_of(read_dataset(tmp_path / "data.csv", ReadOptions())) == EXPECTED


def test_lists_in_parquet_and_json_and_fasttext_give_the_same_labels(tmp_path):
    ROWS.to_parquet(tmp_path / "a.parquet")
    ROWS.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    lines = ["".join(f"__label__{label} " for label in labels) + text for text, labels in ROWS.to_numpy()]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    for name in ("a.parquet", "a.jsonl", "a.txt"):
        assert labels_of(read_dataset(tmp_path / name, ReadOptions())) == EXPECTED


def test_labels_may_be_numbers_or_places_in_a_list_of_zeros_and_ones():
    names = list(toys.TOPICS)
    expected = [[str(names.index(label)) for label in labels] for labels in EXPECTED]
    assert labels_of(read(written(lambda own: [int(name in own) for name in names]))) == expected
    assert labels_of(read(written(lambda own: ",".join(str(names.index(name)) for name in own)))) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["Food, drink", "Travel", "Arts, crafts"],
        ["Shipping, returns", "Returns", "Billing"],
        ["Pop", "Rock", "Pop/Rock", "R&B"],
        ["Sci/Tech", "World", "Health & Beauty"],
        ["C#", "F#", "C++", "C"],
        ["sport|tennis", "sport|golf", "sport", "news|world"],
        ["folk", "rock", "folk rock"],
    ],
)
def test_a_label_that_merely_holds_a_mark_is_one_class(cells):
    dataset = read(with_labels(cells))
    assert (dataset.task, set(dataset.frame["label"])) == ("classify", set(cells))


def test_an_objects_keys_are_labels():
    assert labels_of(read(written(lambda own: {name: name in own for name in toys.TOPICS}))) == EXPECTED


def test_flags_beside_a_label_or_a_series_are_not_labels():
    dated = indicators().rename(columns={"text": "comment"}).assign(date=pd.date_range("2024-01-01", periods=60))
    assert labels_of(read(dated)) == EXPECTED
    assert read(dated.assign(sales=range(500, 800, 5)), target="sales").task == "forecast"
    assert read(indicators().assign(label=["good", "bad"] * 30)).task == "classify"


def test_the_user_has_the_last_word():
    assert read(written("|".join, toys.tagged(60)), "classify").task == "classify"
    assert labels_of(read(written("~".join), label_separator="~")) == EXPECTED
    assert labels_of(read(with_labels(["Food, drink|C#", "C#"]), "multilabel"))[:2] == [["C#", "Food, drink"], ["C#"]]
    chosen = labels_of(read(indicators(), target="billing,fault"))
    assert chosen == [[label for label in labels if label in ("billing", "fault")] for labels in EXPECTED]
    with pytest.raises(seqarena.InputError, match=r"--label-separator is for .* give --task multilabel"):
        read(written("|".join), "classify", label_separator="|")
    with pytest.raises(seqarena.InputError, match="each has a column"):
        read(indicators(), label_separator="|")


def test_blanks_at_the_end_are_rows_that_nobody_has_labelled_yet():
    frame = written("|".join, toys.tagged(60))
    frame.loc[50:, "labels"] = ""
    dataset = read(frame)
    assert len(dataset.frame) == 50
    assert "Set aside 10 rows at the end" in dataset.warnings[0]
    assert len(read(frame, missing="none").frame) == 60


def test_a_stray_value_in_a_labels_column_is_refused_unless_it_is_missing():
    frame = indicators()
    frame.loc[6, "fault"] = -1
    with pytest.raises(seqarena.InputError, match=r"'fault' .* 0 or 1: see line 7 \('-1'\)"):
        read(frame)
    assert labels_of(read(frame, missing="-1")) == EXPECTED[:6] + EXPECTED[7:]


def test_spellings_are_merged():
    assert labels_of(read(with_labels(["late|broken", "Late", "broken | late", "broken"])))[1] == ["late"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_later_file_is_read_as_the_training_file_was_whatever_its_form():
    model, later = seqarena.fit(written(" | ".join), family="tfidf").model, toys.tagged(40, seed=1)
    one_joined = pd.concat([later[later["labels"].map(len) == 1], later[later["labels"].map(len) == 2].head(1)])
    for rows in (later, one_joined):
        forms = [rows, written("|".join, rows), written(lambda own: ", ".join(own).upper(), rows)]
        scores = [dict(model.evaluate(form)) for form in forms]
        assert scores == [scores[0]] * 3
        assert scores[0]["micro_f1"] > 0.8
    assert dict(model.evaluate(indicators(rows=later))) == dict(model.evaluate(later))
