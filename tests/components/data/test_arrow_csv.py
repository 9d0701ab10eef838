import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.delimited import reading
from seqarena.components.data.files.sources import read_tables
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import ARROW_TEXT, Diagnostics

ROWS = [f"s{row // 100},{pd.Timestamp(2020, 1, 1) + pd.Timedelta(days=row % 100):%F},{row / 8}" for row in range(1500)]


def table(middle=None, top="", foot="", header="store,date,sales"):
    rows = ROWS if middle is None else [*ROWS[:1200], middle, *ROWS[1201:]]
    return top + "\n".join([header, *rows]) + foot


def is_read_by_arrow(path):
    try:
        return (next(read_tables(path, ReadOptions(), None, Diagnostics())).cells.dtypes == ARROW_TEXT).all()
    except InputError:
        return False


@pytest.mark.parametrize(
    ("text", "in_bulk"),
    [
        (table(), True),
        (table(top="Sales export\n\n", foot="\n\n"), True),
        (table().replace(",", ";").replace(".", ","), True),
        (table().replace(",", "\t"), True),
        (table(" s12\u00a0,2020-01-01 ,NA"), True),
        (table('"s12",2020-01-01,"$1,200.50"'), True),
        (table("s12,soon,1"), True),
        (table("s12,2020-01-01,lots"), True),
        (table("s12,2020-01-02,1"), True),
        (table(' "s12",2020-01-01,1'), False),
        (table('"s\n12",2020-01-01,1'), False),
        (table('"s12,2020-01-01,1'), False),
        (table(""), False),
        (table(",,"), False),
        (table("s12,2020-01-01"), False),
        (table("s12,2020-01-01,1,2"), False),
        (table("store,date,sales"), False),
        (table(foot="\nTotal,,99\n"), False),
        ("text,label\n" + "".join(f"parcel {n} came very late,{'ab'[n % 2]}\n" for n in range(1500)), True),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_a_long_file_reads_as_it_would_row_by_row(read, save, monkeypatch, text, in_bulk):
    def outcome():
        try:
            dataset = read(text)
        except InputError as error:
            return str(error)
        return dataset.frame.to_csv(), list(dataset.frame.dtypes), dataset.roles, dataset.notes, dataset.warnings

    expected = outcome()
    monkeypatch.setattr(reading, "ARROW_LINES", 1400)
    assert is_read_by_arrow(save(text)) == in_bulk
    assert outcome() == expected
