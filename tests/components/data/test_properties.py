"""Tables written in random dialects come back the same, and no bytes give anything but a reading or a refusal."""

import csv
import gzip
import io
import json
import os
import random
import tempfile
import unicodedata
from contextlib import suppress
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from seqarena.components.base.errors import InputError
from seqarena.components.core.catalog import TASKS
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import read_instances
from seqarena.components.reading.reader import read_dataset
from tests.components.data.tables import (
    LABELS,
    TEXTS,
    ids_of,
    json_lines,
    lines,
    times_of,
    values_of,
    with_sheet,
    workbook,
)

EXAMPLES = int(os.environ.get("SEQARENA_TEST_EXAMPLES", "50"))
INPUTS = Path(__file__).parents[2] / "inputs"
PIECES = [*',;\t\n\n\n"{}[]:-/. ', "1", "2020", "01", "1e999", "9" * 20, "²", "O", "B-X", "null", "text", "date", "id"]
KEYS = [
    *("text", "label", "date", "values", "time", "id", "tokens", "tags", "question", "context", "answers", "summary"),
    *(
        "data",
        "annotations",
        "result",
        "value",
        "cats",
        "answer",
        "_task_hash",
        "translation",
        "columns",
        "index",
        "2020",
    ),
]

seeded = settings(max_examples=EXAMPLES, derandomize=True, database=None, deadline=None)
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
    }
)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
titles = st.sampled_from([[], [["Report"], []], [["Made by", "Ann"], []]])


def read(content, reader=lambda path: read_dataset(path, ReadOptions()), name="data.csv"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content)
        return reader(path)


def written(rows, dialect, encoding):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


@seeded
@given(
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=32, max_size=40),
    start=st.dates(date(1975, 1, 1), date(2025, 1, 1)),
    frequency=st.sampled_from(["D", "B", "W", "MS", "ME"]),
    pattern=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%Y%m%d"]),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ",")]),
    money=st.sampled_from(["{}", "${}", "{} €"]),
    directions=st.tuples(*[st.sampled_from([1, -1])] * 2),
    dialect=dialects,
    encoding=encodings,
    title=titles,
)
def test_a_series_comes_back(cents, start, frequency, pattern, marks, money, directions, dialect, encoding, title):
    days, values = pd.date_range(start, periods=len(cents), freq=frequency), [cent / 100 for cent in cents]
    cells = [money.format(f"{value:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})) for value in values]
    rows = [("When", "Takings"), *list(zip(days.strftime(pattern), cells, strict=True))[:: directions[0]]]
    content = written([*title, *(row[:: directions[1]] for row in rows)], dialect, encoding)
    # By default, a lone amount such as 9999.99 among small ones is a code for a missing value.
    dataset = read(content, lambda path: read_dataset(path, ReadOptions(missing="none")))
    assert (times_of(dataset), values_of(dataset)) == (list(days.strftime("%Y-%m-%d")), values)


@seeded
@given(
    texts=st.lists(st.text(st.sampled_from([*"ab1 ,;\t|\"'\\\né好👍"]), max_size=30), min_size=4, max_size=12),
    labels=st.sampled_from([("NA", "null"), ("0", "1"), ("good, mostly", "差")]),
    dialect=dialects,
    encoding=encodings,
    title=titles,
)
def test_labelled_text_comes_back(texts, labels, dialect, encoding, title):
    rows = [[text, labels[place % 2]] for place, text in enumerate(texts)]
    frame = read(written([*title, ["text", "label"], *rows], dialect, encoding)).frame
    expected = [[unicodedata.normalize("NFC", text.strip()), label] for text, label in rows]
    assert frame[["text", "label"]].to_numpy().tolist() == expected


def as_json(frame, orient):
    return frame.to_json(orient=orient, lines=orient == "records", date_format="iso").encode()


FORMATS = {
    "data.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode(), mtime=0),
    "data.xlsx": lambda frame: workbook([list(frame), *frame.to_numpy().tolist()]),
    "data.parquet": lambda frame: frame.to_parquet(compression=None),
    "data.jsonl": lambda frame: as_json(frame, "records"),
    "data.json": lambda frame: as_json(frame, "split"),
}


@settings(seeded, max_examples=EXAMPLES // 2)
@given(
    thousandths=st.lists(st.integers(-9999, 9999) | st.none(), min_size=6, max_size=12),
    shops=st.sampled_from([("NA", "EU"), ("1", "2"), ("Zürich", "北京")]),
    name=st.sampled_from(list(FORMATS)),
)
def test_a_table_comes_back_from_every_format(thousandths, shops, name):
    values = [1.125, *(None if value is None else value / 1000 for value in thousandths), 2.5]
    days = list(pd.date_range("2023-01-01", periods=len(values)).strftime("%F"))
    frame = pd.concat(pd.DataFrame({"store": shop, "date": days, "sales": values}, dtype=object) for shop in shops)
    dataset = read(FORMATS[name](frame.reset_index(drop=True)), name=name)
    assert (ids_of(dataset), times_of(dataset), values_of(dataset)) == (list(shops), 2 * days, 2 * values)


TABLE = pd.DataFrame({"date": [f"2020-01-0{day}" for day in range(1, 9)], "text": TEXTS, "label": LABELS, "y": 1.5})
ASKED = {"question": "Who left?", "answers": [{"text": "Ann", "answer_start": 0}]}
WHOLE = [
    *(("data.csv", path.read_bytes()[:600]) for path in sorted(INPUTS.glob("*.csv"))),
    *((name, write(TABLE)) for name, write in FORMATS.items()),
    ("data.conll", (INPUTS / "iob1_four_columns.txt").read_bytes()[:600]),
    ("data.txt", lines(*TEXTS).encode()),
    ("data.json", json.dumps({"data": [{"paragraphs": [{"context": "Ann left", "qas": [ASKED] * 2}]}]}).encode()),
    ("data.jsonl", json_lines(*[{"text": "Ann left", "label": [[0, 3, "PER"]]}] * 3).encode()),
]


@st.composite
def damaged(draw, content):
    """Cut short, or with bytes changed in place, or with pieces put in and left out."""
    for _ in range(draw(st.integers(1, 4))):
        # Hypothesis favours small numbers, and a file's end matters as much as its start.
        at = random.Random(draw(st.integers())).randint(0, len(content))
        piece = draw(st.sampled_from(PIECES).map(str.encode) | st.binary(min_size=1, max_size=2))
        gone = draw(st.sampled_from([len(piece), len(piece), 0, 7, 200, len(content)]))
        content = content[:at] + piece + content[at + gone :]
    return content


@st.composite
def damaged_files(draw):
    name, content = draw(st.sampled_from(WHOLE) | st.sampled_from(WHOLE[-9:]))
    if name.endswith("xlsx") and draw(st.booleans()):
        return name, with_sheet(content, lambda xml: draw(damaged(xml)))
    return name, draw(damaged(content))


names = st.sampled_from(["data.csv", "data.txt", "data.conll", "data.json"])
magic = st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\xff\xfe", b'{"a":'])
scalars = (
    st.none() | st.booleans() | st.integers(-1, 9) | st.floats() | st.sampled_from([*PIECES, *TEXTS, "2020-01-01"])
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)
records = st.lists(st.sampled_from(KEYS), min_size=1, max_size=4).flatmap(
    lambda keys: st.lists(st.fixed_dictionaries(dict.fromkeys(keys, values)), min_size=1, max_size=3)
)
files = st.one_of(
    st.tuples(names, st.builds(bytes.__add__, magic, st.binary(max_size=300))),
    st.tuples(names, st.lists(st.sampled_from(PIECES), max_size=40).map(lambda pieces: "".join(pieces).encode())),
    st.tuples(st.just("data.json"), (records | values).map(lambda value: json.dumps(value).encode())),
    damaged_files(),
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(seeded, max_examples=5 * EXAMPLES, suppress_health_check=[HealthCheck.too_slow])
@given(file=files, task=st.none() | st.sampled_from(list(TASKS)))
def test_any_file_is_read_or_refused(file, task):
    name, content = file
    with suppress(InputError):
        assert read(content, lambda path: read_dataset(path, ReadOptions(), task), name).rows > 0
    with suppress(InputError):
        instances = read(content, lambda path: read_instances(path, task or "forecast", Roles(), ReadOptions()), name)
        assert isinstance(instances, list)
