import os

import pytest

from seqarena.runtime.storage import Storage


@pytest.fixture
def storage(tmp_path):
    return Storage(str(tmp_path / "shared [1]"))


def test_what_is_absent_is_reported_as_absent(storage, tmp_path):
    file = storage / "a" / "b"
    assert (file.read(), file.exists(), storage.files()) == (None, False, {})
    assert not file.get(tmp_path / "copy")
    assert not file.get_folder(tmp_path / "folder")
    file.delete()


def test_files_and_folders_come_back_and_leave_no_draft(storage, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "x").write_bytes(b"xyz")
    (storage / "a/bytes").write(b"12")
    (storage / "file").put(tmp_path / "in" / "x")
    (storage / "archive").put_folder(tmp_path / "in")
    assert (storage / "archive").get_folder(tmp_path / "out")
    assert (storage / "file").read() == (tmp_path / "out" / "x").read_bytes() == b"xyz"
    assert {name: file.size for name, file in (storage / "a").files().items()} == {"bytes": 2}
    (storage / "a").delete()
    assert storage.files().keys() == {"archive", "file"}


def test_a_failed_write_leaves_the_file_as_it_was(storage, tmp_path):
    (storage / "file").write(b"old")
    with pytest.raises(FileNotFoundError):
        (storage / "file").put(tmp_path / "absent")
    assert ((storage / "file").read(), storage.files().keys()) == (b"old", {"file"})


def test_the_folders_above_a_file_are_opened_before_it_is_looked_up(storage, monkeypatch):
    """This is what makes an NFS client notice a file that another machine has written."""
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: opened.append(str(folder)) or scandir(folder))
    (storage / "a" / "b").exists()
    assert opened[-2:] == [storage.location, (storage / "a").location]
