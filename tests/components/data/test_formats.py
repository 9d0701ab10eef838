"""Encodings, containers, folders and limits."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS
from seqarena.components.reading.reader import read_dataset
from tests.components.data.tables import dated, ids_of, labelled, lines, times_of, values_of, with_sheet, workbook

FRAME = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=3), "kg": [1.234, None, 3.125]})
CHINESE = "送餐很快，味道很好，下次还会再来这家店"


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for place, content in enumerate(contents):
            archive.writestr(f"{place}.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, "naïve café 👍") for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("cp1252", "Größe – “très” cher à 5 €"),
        ("cp1252", "não há informação"),
        ("gbk", CHINESE),
        ("gbk", "好"),
        ("utf-16", CHINESE),
        ("big5", "這家餐廳的服務很好，我們下次還會再來"),
        ("cp932", "とても美味しかったです。また行きたいと思います"),
        ("cp949", "배송이 빠르고 음식이 정말 맛있었습니다"),
        ("cp1251", "доставка была очень быстрой и всё понравилось"),
    ],
)
def test_the_encoding_is_found(read, encoding, text):
    assert read(f"text,label\n{text},good\n{labelled()}".encode(encoding)).frame["text"][0] == text


def test_the_encoding_can_be_named(read):
    content = f"text,label\nzażółć,good\n{labelled()}".encode("cp1250")
    assert read(content, encoding="cp1250").frame["text"][0] == "zażółć"


def test_one_bad_byte_in_utf8_is_refused_with_its_line(read):
    with pytest.raises(InputError, match="Line 3 is not utf-8"):
        read(f"text,label\n{CHINESE},good\n".encode() + b"caf\xe9,bad\n")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_known_by_content_and_damage_is_refused(read, compress):
    content = compress(dated([1, 2, 3]).encode())
    assert values_of(read(content)) == [10, 11, 12]
    with pytest.raises(InputError, match="damaged"):
        read(content[:-12])


WRITERS = {
    "data.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("date").to_parquet,
    "data.xlsx": FRAME.to_excel,
    "offset.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2),
    "data.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    **{
        f"{orient}.json": lambda path, orient=orient: FRAME.to_json(path, orient=orient, indent=2)
        for orient in ("records", "columns", "split", "table")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_series(name, tmp_path):
    WRITERS[name](tmp_path / name)
    dataset = read_dataset(tmp_path / name, ReadOptions())
    assert (times_of(dataset)[0], values_of(dataset), ids_of(dataset)) == ("2020-01-01", [1.234, None, 3.125], ["kg"])


@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx", "records.json"])
def test_a_file_cut_short_is_refused(name, tmp_path, read):
    WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=r"damaged|not valid JSON"):
        read((tmp_path / name).read_bytes()[:-30], name)


def test_the_longest_sheet_is_read_unless_another_is_named(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME[:1].to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False)
    assert [read_dataset(path, ReadOptions(sheet=sheet)).rows for sheet in (None, "cover", "2")] == [3, 1, 3]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_dataset(path, ReadOptions(sheet="Date"))


def test_a_folder_for_each_label_is_a_classify_table(save, tmp_path):
    for name, text in {
        "bad/1.txt": "cold,\r\nlate",
        "good/1.txt": "hot",
        "good/.DS_Store": "\0",
        "README": "x",
    }.items():
        save(text, name)
    dataset = read_dataset(tmp_path, ReadOptions())
    assert dataset.frame[["text", "label"]].to_numpy().tolist() == [["cold,\nlate", "bad"], ["hot", "good"]]


def test_files_that_continue_each_other_are_one_series(save, tmp_path):
    save(dated(["2020-11", "2020-12"]), "2020.csv")
    save(dated(["2021-01", "2021-02"], "Date,Sales"), "2021.csv")
    dataset = read_dataset(tmp_path, ReadOptions())
    assert (ids_of(dataset), dataset.rows) == (["sales"], 4)


def test_files_with_the_same_times_are_a_series_each(save, tmp_path):
    for name in ("north.csv", "south.csv"):
        save(dated(["2020-11", "2020-12"]), name)
    assert ids_of(read_dataset(tmp_path, ReadOptions())) == ["north", "south"]
    save(dated(["2020-11", "2020-12"], "date,cost"), "west.csv")
    with pytest.raises(InputError, match=r"west\.csv has the columns"):
        read_dataset(tmp_path, ReadOptions())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("<!DOCTYPE html><html>", "web page", id="page"),
        pytest.param("\ufeff<table border=1><tr>", "web page", id="page called a workbook"),
        pytest.param(b"a.csv".ljust(257, b"\0") + b"ustar\0", "tar archive", id="tar"),
        pytest.param(b"ARROW1\0\0", "Save it as Parquet", id="feather"),
        pytest.param("version https://git-lfs.github.com/spec/v1\n", "git lfs pull", id="pointer"),
        pytest.param(zipped("a", "b"), "archive of 2 files", id="archive"),
        pytest.param(bytes(range(256)) * 9, "--encoding", id="binary"),
        pytest.param('{"a":' * 70 + "1" + "}" * 70, "nested deeper", id="deep"),
        pytest.param('{"a":' * 100_000, "nested deeper", id="deeper than the stack"),
        pytest.param(lines("a," * 2 * MAX_COLUMNS, "1,2"), "50,000 columns", id="wide"),
    ],
)
def test_what_is_not_a_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_field_past_the_limit_is_refused(read):
    with pytest.raises(InputError, match="field on line 2 is over the limit"):
        read(f"text,label\n{'x' * (MAX_FIELD_CHARACTERS + 1)},good\n")


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zipped])
def test_the_size_limit_holds_after_decompression(read, monkeypatch, compress):
    monkeypatch.setenv("SEQARENA_MAX_FILE_MB", "1")
    with pytest.raises(InputError, match=r"limit of 1 MB\. Set SEQARENA_MAX_FILE_MB"):
        read(compress(b"1,2\n" * 2**19))


@pytest.mark.parametrize("in_lists", [False, True])
def test_the_size_limit_holds_for_a_text_that_parquet_stores_once(tmp_path, monkeypatch, in_lists):
    monkeypatch.setenv("SEQARENA_MAX_FILE_MB", "1")
    texts = pa.array(["word " * 2000] * 200)
    pq.write_table(
        pa.table({"text": pa.ListArray.from_arrays(range(201), texts) if in_lists else texts}), tmp_path / "a"
    )
    with pytest.raises(InputError, match="once decompressed, is over the limit"):
        read_dataset(tmp_path / "a", ReadOptions())


def test_a_sheet_is_as_large_as_its_cells_whatever_it_says(read):
    content = workbook([["step", "kg"], [1, 1.5], [2, 2.5]])
    assert read(with_sheet(content, lambda xml: xml.replace(b"A1:B3", b"A1:XFD1048576"))).rows == 2
    with pytest.raises(InputError, match="reaches row 1,048,576 and column 16,384"):
        read(with_sheet(content, lambda xml: xml.replace(b'r="B3"', b'r="XFD1048576"')))


def open_document(*rows):
    """Each row is how often it repeats, and its cells: each a number or None, and how often that repeats."""
    body = ""
    for count, cells in rows:
        body += f'<table:table-row table:number-rows-repeated="{count}">'
        for value, repeats in cells:
            filled = "" if value is None else f'office:value-type="float" office:value="{value}"'
            body += f'<table:table-cell table:number-columns-repeated="{repeats}" {filled}/>'
        body += "</table:table-row>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{body}</table:table></office:body>')
    return buffer.getvalue()


def test_empty_cells_that_repeat_count_only_up_to_a_filled_one(read):
    rows = [(1, [(1.5, 1)]), (1, [(2.5, 1), (None, 16_000)]), (1_000_000, [(None, 16_000)])]
    assert values_of(read(open_document(*rows), "data.ods")) == [1.5, 2.5]
    with pytest.raises(InputError, match="reaches row 1,000,003 and column 16,001"):
        read(open_document(*rows, (1, [(None, 16_000), (3.5, 1)])), "data.ods")


def test_a_long_run_of_carriage_returns_ends_as_many_lines(read):
    assert read("step,kg\r1,2" + "\r" * 200_000 + "2,3\r\r\n").frame["line"].tolist() == [2, 200_002]


@pytest.mark.parametrize("key", ["encoding", "delimiter", "decimal", "date_format", "timezone"])
def test_a_bad_option_is_refused_before_reading(key):
    with pytest.raises(InputError, match=key):
        ReadOptions.parse({key: "nonsense"})
