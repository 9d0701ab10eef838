import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.values.words import count_words, split_words
from seqarena.components.splitting.hashing import places
from tests.components.text.toys import dataset, prepare, reviews, sentences

PARTS = ("train", "validation", "test")


def numbered(rows, start=0):
    numbers = range(start, start + rows)
    return dataset("classify", text=[f"text {i}" for i in numbers], label=["ab"[i % 2] for i in numbers])


def sides(prepared):
    return {text: part for part in PARTS for text in getattr(prepared, part)["text"]}


def test_about_fifteen_percent_go_to_each_held_out_part_and_rows_stay_as_the_file_grows():
    small, grown = prepare(numbered(1600)), prepare(numbered(2000))
    assert [len(grown.validation), len(grown.test)] == pytest.approx([300, 300], abs=45)
    assert sides(small).items() <= sides(grown).items()


def test_the_hash_never_changes():
    assert places(["Hello,  World"])[0] == pytest.approx(0.126097084)


def test_duplicates_up_to_case_and_spacing_stay_on_one_side():
    texts = [variant for i in range(200) for variant in (f"text {i}", f" TEXT  {i}")]
    side = sides(prepare(dataset("classify", text=texts, label=["a", "b"] * 200)))
    assert all(side[f"text {i}"] == side[f" TEXT  {i}"] for i in range(200))


@pytest.mark.parametrize(("size", "rows"), [(0, 0), (1, 1), (37, 37), (0.5, pytest.approx(250, abs=35))])
def test_test_size_is_a_count_or_a_fraction(size, rows):
    prepared = prepare(numbered(500), test_size=size)
    assert len(prepared.test) == rows
    assert len(sides(prepared)) == sum(len(getattr(prepared, part)) for part in PARTS) == 500


def test_no_small_file_is_left_with_an_empty_part():
    for start in range(0, 1200, 12):
        prepared = prepare(numbered(12, start))
        assert min(len(getattr(prepared, part)) for part in PARTS) > 0


def test_given_files_are_used_whole_and_their_duplicates_are_dropped_from_training():
    prepared = prepare(numbered(100), validation=numbered(20, 200), test=numbered(30, 98))
    assert [len(getattr(prepared, part)) for part in PARTS] == [98, 20, 30]
    assert prepared.notes[1:] == [
        "Dropped 2 rows of the data with a duplicate or near copy in the test file: lines 100, 101."
    ]


def test_test_labels_change_neither_the_other_parts_nor_the_spec_of_a_large_file():
    data = numbered(1600)
    before = prepare(data)
    data.frame.loc[data.frame["line"].isin(before.test["line"]), "label"] = "changed"
    after = prepare(data)
    assert after.task.spec == before.task.spec
    pd.testing.assert_frame_equal(after.train, before.train)
    pd.testing.assert_frame_equal(after.validation, before.validation)


def test_empty_rows_are_set_aside_and_named():
    data = numbered(50)
    data.frame.loc[3, "text"], data.frame.loc[8, "label"] = " ", ""
    prepared = prepare(data)
    assert prepared.warnings == ["Set aside 2 rows of the data with an empty text or label: lines 5, 10."]
    assert prepared.findings == {"labels": {"b": 25, "a": 24}}
    assert len(sides(prepared)) == 48


def test_imbalance_is_reported():
    data = numbered(200)
    data.frame.loc[20:, "label"] = "a"
    assert prepare(data).warnings[0].startswith("Class imbalance: 'a' has")


def test_entities_are_counted_over_the_whole_file():
    assert sum(prepare(sentences(50)).findings["labels"].values()) == 50


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (numbered(4), {}, "Too few rows"),
        (numbered(50), {"test_size": 50}, "lower --test-size"),
        (dataset("classify", text=["same"] * 40, label=["a", "b"] * 20), {}, "1 different text"),
        (dataset("classify", text=list("abcdefghij"), label=["x"] * 10), {}, "at least two labels"),
        (dataset("classify", text=list(map(str, range(99))), label=list(map(str, range(99)))), {}, "different labels"),
        (dataset("classify", text=["", " "], label=["a", "b"]), {}, "No row of the data"),
        (dataset("tag", tokens=[[c] for c in "abcdefghij"], tags=[["O"]] * 10), {}, "every tag is O"),
    ],
)
def test_data_with_nothing_to_learn_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        prepare(data, **options)


@pytest.mark.parametrize("toy", [reviews, sentences])
def test_parts_give_the_same_cases_after_parquet(toy, tmp_path):
    prepared = prepare(toy(40))
    prepared.test.to_parquet(tmp_path / "test.parquet")
    assert prepared.task.cases(pd.read_parquet(tmp_path / "test.parquet"), None) == prepared.task.cases(
        prepared.test, None
    )


def test_words_are_found_in_any_script():
    assert split_words("好吃, very हिन्दी!") == ["好", "吃", ",", "very", "हिन्दी", "!"]
    assert count_words("好吃 and cheap, too") == 5
