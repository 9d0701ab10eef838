"""A file that is read in chunks gives the rows, and the line numbers, that it gives when it is read whole."""

import gzip
import json

import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables import limits
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.reading.reader import read_chunks, read_dataset
from tests import toys

REVIEWS = toys.reviews(1200)
CSV, TSV = REVIEWS.to_csv(index=False), REVIEWS.to_csv(index=False, sep="\t")
JSONL = REVIEWS.to_json(orient="records", lines=True)
FILES = {
    "plain.csv": ("classify", CSV.encode()),
    "packed.csv.gz": ("classify", gzip.compress(CSV.encode())),
    "windows.csv": ("classify", CSV.replace("\n", "\r\n").encode("utf-16")),
    "old_mac.csv": ("classify", CSV.replace("\n", "\r").encode()),
    "late_accent.csv": ("classify", f"{CSV}un café très réussi,good\n".encode("cp1252")),
    "title_and_footer.csv": ("classify", f"Reviews\n\n{CSV}\nExported on Monday\n".encode()),
    "excel.csv": ("classify", f"sep=;\n{CSV.replace(',', ';')}".encode()),
    "no_header.csv": ("classify", CSV.partition("\n")[2].encode()),
    "breaks.csv": ("classify", REVIEWS.assign(text=REVIEWS["text"] + '\n"a", b').to_csv(index=False).encode()),
    "late_escape.csv": ("classify", f'{CSV}"a \\"fine\\" film, really",good\n'.encode()),
    "late_stray_quotes.tsv": ("classify", f'{TSV}"a fine film\tgood\na dull film"\tbad\n'.encode()),
    "joined.csv": ("classify", f'{CSV}\ufeff{CSV}="007",good\n'.encode()),
    "arrays.jsonl": ("classify", "\n".join(map(json.dumps, [[*REVIEWS], *REVIEWS.to_numpy().tolist()])).encode()),
    "records.jsonl": ("classify", JSONL.encode()),
    "columns.parquet": ("classify", REVIEWS.to_parquet(row_group_size=500)),
    "sentences.conll": ("tag", toys.conll(500).encode()),
    "corpus.txt": ("generate", (toys.corpus() + "\n\nno line end").encode()),
    "pairs.tsv": ("translate", "".join(f"{a}\t{b}\n" for a, b in [("de", "en"), *toys.reversals(900)]).encode()),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", 8000)
    monkeypatch.setattr(limits, "LARGE_BYTES", 10_000)


def in_chunks(path, task="classify"):
    return list(read_chunks(path, ReadOptions(), task, Diagnostics()))


@pytest.mark.parametrize("name", FILES)
def test_chunks_join_up_to_the_whole_file(tmp_path, name):
    task, content = FILES[name]
    (path := tmp_path / name).write_bytes(content)
    whole = read_dataset(path, ReadOptions(), task).frame
    frames = [chunk.frame for chunk in in_chunks(path, task)]
    assert len(frames) > 2
    pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), whole)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f'{CSV}"never, closed,good\n'.encode(), "quote on line 1202 "),
        ("a.jsonl", f"{JSONL}{{oops\n".encode(), "Line 1201 is not valid JSON"),
        ("a.csv", ("\ufeff" + CSV).encode() + b"\xff,good\n", "Line 1202 is not utf-8"),
        ("a.csv", f"{CSV}très réussi,good\n".encode("cp1252") + "déjà vu,bad\n".encode(), "Line 1202 .* line 1203 is"),
        ("a.csv.gz", gzip.compress(CSV.encode() * 3)[:-200], "damaged or cut short"),
        ("a.conll", f"{toys.conll(500)}one\ttwo\tthree\n".encode(), f"Line {toys.conll(500).count(chr(10)) + 1} "),
    ],
    ids=["quote", "json", "encoding", "two encodings", "gzip", "conll"],
)
def test_a_fault_far_into_a_file_is_refused_with_its_true_line(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        in_chunks(path, "tag" if name.endswith("conll") else "classify")


def test_a_guessed_encoding_is_said_as_it_is_for_the_whole_file(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(CSV.replace("\n", "\nun café très réussi,good\n", 1).encode("cp1252"))
    assert len(list(read_chunks(path, ReadOptions(), "classify", diagnostics := Diagnostics()))) > 2
    assert diagnostics.notes == ["Read the text as cp1252, which gives 'café'; --encoding changes that."]
    assert diagnostics.notes[0] in read_dataset(path, ReadOptions(), "classify").notes


def test_what_cannot_be_divided_is_one_chunk(tmp_path):
    (path := tmp_path / "document.json").write_text(json.dumps(REVIEWS.to_dict("records"), indent=1))
    assert [chunk.rows for chunk in in_chunks(path)] == [len(REVIEWS)]
