"""A large file is stored once in a workspace."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from seqarena.components.core.bundle import MANIFEST, Manifest, write_bundle
from seqarena.runtime.links import LARGE, share
from seqarena.runtime.workspace import RESULT, Workspace, write_atomically

WEIGHTS = b"w" * LARGE


@pytest.fixture
def workspace(tmp_path):
    (workspace := Workspace(tmp_path / "arena")).create()
    return workspace


def shared(workspace, name, content=WEIGHTS, **options):
    write_atomically(file := workspace.root / "models" / name, content)
    share(workspace, file, **options)
    return file


def objects(workspace):
    return [file for file in workspace.cache.rglob("*") if file.is_file()]


def write_into(file):
    """Change the last byte in place, as root can, and leave no trace in the file's mode or time."""
    before = file.stat()
    file.chmod(0o644)
    with file.open("r+b") as content:
        content.seek(-1, os.SEEK_END)
        last = content.read(1)[0]
        content.seek(-1, os.SEEK_END)
        content.write(bytes([last ^ 1]))
    file.chmod(before.st_mode)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_equal_large_files_become_one_read_only_file_and_others_stay_apart(workspace):
    contents = [WEIGHTS, WEIGHTS[:-1] + b"x", WEIGHTS]
    first, other, second = (shared(workspace, str(number), content) for number, content in enumerate(contents))
    assert [file.read_bytes() for file in (first, other, second)] == contents
    assert (first.samefile(second), first.samefile(other), first.stat().st_mode & 0o777) == (True, False, 0o444)
    assert sorted(file.stat().st_nlink for file in objects(workspace)) == [2, 3]


def test_small_files_a_versions_result_and_links_to_the_users_files_are_left_alone(workspace, tmp_path):
    write_atomically(theirs := tmp_path / "theirs" / "weights", WEIGHTS)
    write_atomically(linked := tmp_path / "linked", WEIGHTS)
    ours = [shared(workspace, "small", WEIGHTS[1:]), shared(workspace, RESULT)]
    (workspace.root / "models" / "file").symlink_to(theirs)
    (workspace.root / "models" / "folder").symlink_to(theirs.parent)
    (workspace.root / "models" / "hard").hardlink_to(linked)
    share(workspace, workspace.root / "models")
    assert objects(workspace) == []
    assert all(file.stat().st_mode & 0o200 for file in (theirs, linked, *ours))


def test_a_file_that_is_not_to_be_added_is_linked_only_if_the_cache_has_it(workspace):
    assert (shared(workspace, "alone", add=False).stat().st_nlink, objects(workspace)) == (1, [])
    assert shared(workspace, "finalist").samefile(shared(workspace, "trial", add=False))


@pytest.mark.parametrize("code", [errno.EXDEV, errno.EPERM, errno.ENOTSUP, errno.EMLINK])
def test_without_hard_links_a_file_stays_an_ordinary_copy(workspace, monkeypatch, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "link", refuse)
    file = shared(workspace, "weights")
    assert (file.read_bytes(), bool(file.stat().st_mode & 0o200)) == (WEIGHTS, True)
    assert list(workspace.cache.iterdir()) == []


def test_a_damaged_file_is_never_linked_again_and_a_sound_copy_mends_it(workspace):
    write_into(old := shared(workspace, "old"))
    assert shared(workspace, "trial", add=False).read_bytes() == WEIGHTS != old.read_bytes()
    new = shared(workspace, "new")
    assert new.read_bytes() == WEIGHTS
    assert [file.samefile(new) for file in (old, *objects(workspace))] == [True, True]


def test_runs_that_store_the_same_file_at_once_end_with_one(workspace):
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda number: shared(workspace, str(number)), range(16)))
    assert {file.stat().st_nlink for file in files} == {17}


def test_rewriting_a_shared_manifest_leaves_its_twin_unchanged(workspace):
    one, twin = (workspace.root / "models" / name for name in ("one", "twin"))
    manifest = Manifest(task="any", family="any", spec={"ids": "x" * LARGE}, settings={}, calibration={})
    write_bundle(one, manifest, lambda _: None)
    shutil.copytree(one, twin)
    share(workspace, one.parent)
    assert (one / MANIFEST).samefile(twin / MANIFEST)
    manifest.model_copy(update={"name": "renamed"}).write(one)
    assert (Manifest.read(one).name, Manifest.read(twin).name) == ("renamed", None)
