import gzip
import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_dataset

CONTENT = b"step,y\n1,2\n"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(save, tmp_path, monkeypatch):
    """The address of a file server on loopback. S3's HEAD and GET of an object are the same requests."""
    save(CONTENT, "served/bucket/my data.csv")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{running.server_port}"
        for name, value in {
            "no_proxy": "127.0.0.1",
            "AWS_ENDPOINT_URL_S3": address,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():
            monkeypatch.setenv(name, value)
        yield address
        running.shutdown()


def test_a_download_keeps_its_name_and_is_checked(server, tmp_path):
    address = f"{server}/bucket/my%20data.csv?download=1"
    copy = parse_source(address).fetch(tmp_path / "copy", DIGEST.upper())
    assert (copy.name, copy.read_bytes()) == ("my data.csv", CONTENT)
    with pytest.raises(InputError, match=f"is {DIGEST}, but"):
        parse_source(address).fetch(tmp_path / "copy", "0" * 64)


def test_a_failed_download_leaves_nothing_and_shows_no_secret(server, tmp_path):
    with pytest.raises(InputError, match="404") as refusal:
        parse_source(f"{server}/absent.csv?token=secret").fetch(tmp_path / "copy")
    assert "secret" not in str(refusal.value)
    assert files_in(tmp_path / "copy") == []


def test_a_download_past_the_limit_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SEQARENA_MAX_FILE_MB", "0")
    with pytest.raises(InputError, match="over the limit"):
        parse_source(f"{server}/bucket/my%20data.csv").fetch(tmp_path / "copy")


def test_two_compressed_downloads_are_parallel_text_with_a_hash_each(server, save, tmp_path):
    sides = {"a.de.gz": gzip.compress(b"eins\nzwei\n"), "a.en.gz": gzip.compress(b"one\ntwo\n")}
    for name, content in sides.items():
        save(content, f"served/{name}")
    location = ",".join(f"{server}/{name}" for name in sides)
    hashes = [hashlib.sha256(content).hexdigest() for content in sides.values()]
    frame = read_dataset(parse_source(location).fetch(tmp_path / "copy", ",".join(hashes)), ReadOptions()).frame
    assert frame[["text", "target"]].to_numpy().tolist() == [["eins", "one"], ["zwei", "two"]]
    with pytest.raises(InputError, match=r"SHA-256 of a\.en\.gz"):
        parse_source(location).fetch(tmp_path / "copy", f"{hashes[0]},{hashes[0]}")


@pytest.mark.parametrize("name", ["..%2F..%2Fout.csv", "%2E%2E", "x" * 300])
def test_an_address_cannot_choose_where_its_copy_goes(server, tmp_path, monkeypatch, name):
    monkeypatch.setattr(SimpleHTTPRequestHandler, "translate_path", lambda *_: f"{tmp_path}/served/bucket/my data.csv")
    copy = parse_source(f"{server}/{name}").fetch(tmp_path / "copy")
    assert (copy.parent, copy.read_bytes()) == (tmp_path / "copy", CONTENT)


@pytest.mark.usefixtures("server")
def test_an_s3_object_is_downloaded(tmp_path):
    assert parse_source("s3://bucket/my data.csv").fetch(tmp_path / "copy", DIGEST).read_bytes() == CONTENT
    with pytest.raises(InputError, match="no such object"):
        parse_source("s3://bucket/absent.csv").fetch(tmp_path / "copy")
    with pytest.raises(InputError, match="not a valid address"):
        parse_source("s3://bucket//my data.csv").fetch(tmp_path / "copy")


def test_a_glob_is_copied_as_a_folder_that_holds_only_its_matches(save, tmp_path):
    for name in ("in/a.csv", "in/b.csv", "in/c.txt", "copy/in/stale.csv"):
        save(CONTENT, name)
    copy = parse_source(str(tmp_path / "in" / "*.csv")).fetch(tmp_path / "copy")
    assert [file.name for file in files_in(copy)] == ["a.csv", "b.csv"]


def test_brackets_in_a_name_are_not_a_glob(save, tmp_path):
    assert parse_source(str(save(CONTENT, "data [1].csv"))).fetch(tmp_path / "copy").read_bytes() == CONTENT


def test_a_sample_is_the_same_to_the_byte(tmp_path):
    digest = "961137884a1bed241a548137ff52be6bbb79f81db0ea8bd95817a23c4842ca10"
    assert parse_source("sample:airline").fetch(tmp_path, digest).name == "airline.csv"


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("sale.csv", r"does not exist\. Did you mean 'sales\.csv'"),
        ("sales.csv", "is empty"),
        ("*.tsv", "No file matches"),
        ("sample:airlines", "Did you mean 'airline'"),
        ("ftp://127.0.0.1/a.csv", "Cannot fetch ftp"),
    ],
)
def test_a_bad_source_is_refused_at_once(save, tmp_path, monkeypatch, location, message):
    save("", "sales.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        parse_source(location).check()


def test_checking_a_source_imports_nothing_slow():
    code = "import sys, seqarena.components.data.sources.source; "
    code += "print({'numpy', 'pandas', 'requests'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
