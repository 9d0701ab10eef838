"""Inputs to predict: one instance for each, in order."""

import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import frame_instances, read_instances
from tests.components.data.tables import TEXTS, labelled

REVIEWS = Roles(text_column="body", target="stars")
SALES = Roles(id="shop", time="date", target="sales")


@pytest.fixture
def instances(save):
    def instances(content, name, task="classify", roles=REVIEWS, **options):
        return read_instances(save(content, name), task, roles, ReadOptions(**options))

    return instances


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", 'cold, late\n\n"null\u2028x\ncold, late\n', ["cold, late", "", '"null\u2028x', "cold, late"]),
        ("a.txt", "body\tstars\nhot\t5\n", ["hot"]),
        ("a.csv", "id,body\n1,hot\n2,\n3,hot\n4,Total\n", ["hot", "", "hot", "Total"]),
        ("a.csv", 'body\nhot\n\n""\ncold, late\n""\n', ["hot", "", "", "cold, late", ""]),
        ("a.csv", "body\n12\nNA\n", ["12", "NA"]),
        ("a.csv", "body,stars\n" + labelled(), TEXTS),
        ("a.csv", "Kommentar\n" + labelled("{}"), TEXTS),
        ("a.csv", labelled("{}"), TEXTS),
        ("a.csv", labelled(), TEXTS),
        ("a.jsonl", '"hot"\n{"text": "cold"}\n', ["hot", {"text": "cold"}]),
        ("a.jsonl", '{"body": "hot", "stars": 5}\n{"body": null}\n', ["hot", ""]),
        ("a.json", '{"instances": ["hot", "cold"]}', ["hot", "cold"]),
    ],
)
def test_no_text_is_dropped_or_merged(instances, name, content, expected):
    assert instances(content, name) == expected


def test_a_row_that_cannot_be_placed_is_refused_rather_than_dropped(instances):
    with pytest.raises(InputError, match="line 10"):
        instances(f"body,stars\n{labelled()}cold, late,1\n", "a.csv")


def test_a_model_of_pairs_needs_both_texts(instances):
    roles = Roles(text_column="q", text_pair_column="a")
    assert instances("q,a\nwhy,because\n", "a.csv", roles=roles) == [{"text": "why", "text_pair": "because"}]
    with pytest.raises(InputError, match="no column 'a'"):
        instances("q\nwhy\n", "a.csv", roles=roles)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "Ann B-PER\nleft O\n\nOslo B-LOC\n", [{"tokens": ["Ann", "left"]}, {"tokens": ["Oslo"]}]),
        ("a.conll", "Ann\nleft\n\nOslo\n", [{"tokens": ["Ann", "left"]}, {"tokens": ["Oslo"]}]),
        ("a.jsonl", '{"tokens": ["Ann"], "tags": ["B-PER"]}', [{"tokens": ["Ann"]}]),
        ("a.txt", " Ann left\n\nBob came\n", [" Ann left", "", "Bob came"]),
        ("a.csv", "id,text\n1,Ann left\n", ["Ann left"]),
    ],
)
def test_sentences_to_tag_are_tokens_or_raw_text(instances, name, content, expected):
    assert instances(content, name, "tag", Roles()) == expected


def test_a_table_gives_an_instance_for_each_series(instances):
    content = "shop,date,sales,cost\nb,2020-02,,1\nb,2020-01,1.5,1\na,2020-02,3,1\n"
    assert instances(content, "a.csv", "forecast", SALES) == [
        {"id": "b", "time": ["2020-01-01", "2020-02-01"], "values": [1.5, None]},
        {"id": "a", "time": ["2020-02-01"], "values": [3.0]},
    ]


def test_roles_are_guessed_where_the_trained_columns_are_absent(instances):
    assert instances("t,kg\n1,5\n2,6\n", "a.csv", "forecast", SALES) == [{"id": "kg", "time": [1, 2], "values": [5, 6]}]


def test_forecast_instances_pass_as_they_are(instances):
    assert instances('{"values": [1, 2]}\n' * 2, "a.jsonl", "forecast", SALES) == [{"values": [1, 2]}] * 2


def test_a_frame_gives_an_instance_for_each_row():
    frame = pd.DataFrame({"note": ["a long remark here"] * 3, "body": ["hot", None, "hot"]}, index=[5, 5, 2])
    assert frame_instances(frame, "classify", REVIEWS) == ["hot", "", "hot"]
    assert frame_instances(frame[:0], "classify", REVIEWS) == []
