"""Series that are given as a start and their values."""

import json
from pathlib import Path

import pandas as pd
import pytest

import seqarena
from seqarena.components.base.errors import InputError
from tests.components.data.tables import ids_of, json_lines, lines, times_of, values_of

GLUONTS = Path(__file__).parents[4] / "inputs" / "gluonts_start_target.jsonl"
RECORDS = [
    {"item_id": "a", "start": "2021-01-01", "target": [-1.5, None, *range(10)]},
    {"item_id": "b", "start": "2021-07-01", "target": list(range(12))},
]
FRAME = pd.DataFrame(RECORDS)
STEPS = pd.DataFrame(FRAME["target"].tolist()).add_prefix("V")
FILES = {
    "lines.jsonl": json_lines(*RECORDS),
    "values.jsonl": FRAME.rename(columns={"target": "values"}).to_json(orient="records", lines=True),
    "typed.parquet": FRAME.assign(start=pd.to_datetime(FRAME["start"])).to_parquet(),
    "lists.csv": FRAME.assign(target=FRAME["target"].map(json.dumps)).to_csv(index=False),
    "wide.csv": FRAME.drop(columns="target").join(STEPS).to_csv(index=False),
}


@pytest.mark.parametrize("name", FILES)
def test_a_start_needs_a_step_and_then_dates_its_series(read, name):
    with pytest.raises(InputError, match="--frequency"):
        read(FILES[name], name)
    dataset = read(FILES[name], name, frequency="M")
    assert (ids_of(dataset), values_of(dataset)) == (["a", "b"], RECORDS[0]["target"] + RECORDS[1]["target"])
    assert times_of(dataset)[::11] == ["2021-01-01", "2021-12-01", "2022-05-01"]


@pytest.mark.parametrize(
    ("start", "frequency", "last"),
    [
        ("2021-01-01 06:00:00", "1H", "2021-01-01T08:00:00"),
        ("2021-01-01", "W", "2021-01-15"),
        ("2021-01-02", "B", "2021-01-06"),
        ("2021-01-31", "M", "2021-03-31"),
        ("2021Q2", "Q", "2021-10-01"),
    ],
)
def test_the_step_may_be_in_the_file(read, start, frequency, last):
    dataset = read(json_lines({"start": start, "freq": frequency, "target": [1, 2, 3]}), "one.jsonl")
    assert times_of(dataset)[-1] == last


def test_a_list_of_times_in_a_csv_file_needs_no_start(read):
    frame = pd.DataFrame({"id": ["a"], "time": [["2020-01", "2020-02"]], "values": [[1.5, 2.5]]})
    assert times_of(read(frame.to_csv(index=False))) == ["2020-01-01", "2020-02-01"]


def test_with_no_frequency_the_values_are_numbered(read):
    assert times_of(read(FILES["lines.jsonl"], "lines.jsonl", frequency="none"))[:2] == [1, 2]


def test_a_start_that_cannot_be_read_is_refused(read):
    with pytest.raises(InputError, match="start of the series on line 3"):
        read(json_lines(*RECORDS, {"item_id": "c", "target": [1, 2]}), "lines.jsonl", frequency="D")


def test_a_list_that_numpy_shortened_is_refused(read):
    with pytest.raises(InputError, match="shortened"):
        read(lines("item_id,start,target", "a,2021-01-01,[1. 2. ... 8. 9.]"), frequency="D")


def test_a_model_dates_a_later_file_by_its_own_step(save):
    model = seqarena.fit(GLUONTS, family="naive", frequency="MS").model
    (prediction,) = model.predict(save(json_lines({"start": "2030-01-01", "target": [1, 2, 3]}), "later.jsonl"))
    assert prediction["time"][0] == "2030-04-01"
