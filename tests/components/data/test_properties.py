"""Tables written in random dialects come back the same, and no bytes give anything but a reading or a refusal."""

import csv
import io
import os
import tempfile
import unicodedata
from contextlib import suppress
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqarena.components.data.dataset import ReadOptions, Roles
from seqarena.components.data.reader import read_dataset, read_instances
from seqarena.components.errors import InputError
from tests.components.data.tables import times_of, values_of

EXAMPLES = int(os.environ.get("SEQARENA_TEST_EXAMPLES", "50"))
SAVED = sorted(path.read_bytes()[:600] for path in (Path(__file__).parents[2] / "inputs").glob("*.[ct][sx][vt]"))
PIECES = [*',;\t\n\n\n"{}[]:-/. ', "1", "2020", "01", "1e999", "9" * 20, "²", "O", "B-X", "null", "text", "date", "id"]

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


def read(content, reader=lambda path: read_dataset(path, ReadOptions())):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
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
    dataset = read(written([*title, *(row[:: directions[1]] for row in rows)], dialect, encoding))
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


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from(SAVED))
    for _ in range(draw(st.integers(1, 4))):
        at, gone = draw(st.integers(0, len(content))), draw(st.integers(0, 200))
        content = content[:at] + draw(st.sampled_from(PIECES)).encode() + content[at + gone :]
    return content


magic = st.sampled_from([b"", b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\xff\xfe", b'{"a":'])
arbitrary = st.one_of(
    st.builds(bytes.__add__, magic, st.binary(max_size=300)),
    st.lists(st.sampled_from(PIECES), max_size=40).map(lambda pieces: "".join(pieces).encode()),
    damaged_files(),
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(seeded, max_examples=4 * EXAMPLES)
@given(content=arbitrary, task=st.sampled_from([None, "forecast", "classify", "tag"]))
def test_arbitrary_bytes_are_read_or_refused(content, task):
    with suppress(InputError):
        assert len(read(content, lambda path: read_dataset(path, ReadOptions(), task)).frame) > 0
    with suppress(InputError):
        assert isinstance(read(content, lambda path: read_instances(path, task or "tag", Roles(), ReadOptions())), list)
