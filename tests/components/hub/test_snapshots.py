"""Finding and fetching models, from a Hub on the loopback interface."""

import json

import pytest
from huggingface_hub import constants

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.hub import snapshots
from tests.components.hub.server import NAME, Hub, remote

__all__ = ["remote"]
pytestmark = pytest.mark.usefixtures("remote")

USUAL = ("model.safetensors", "config.json", "vocab.txt", "pytorch_model.bin", "modeling.py")
SHARDS = ("part[1].safetensors", "more/part2.safetensors")


def files(*names: str) -> dict[str, bytes]:
    return {name: json.dumps({"file": name}).encode() for name in names}


def sharded(*shards: str) -> dict[str, bytes]:
    index = {"model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(shards))}).encode()}
    return files("config.json", "generation_config.json", "vocab.txt", *SHARDS, "unused.safetensors") | index


def test_only_the_needed_files_are_fetched_and_then_the_hub_is_left_alone(remote: Hub) -> None:
    remote.push(files(*USUAL))
    folder = snapshots.download(NAME)
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors", "vocab.txt"]
    remote.asked.clear()
    assert (snapshots.download(NAME), remote.asked) == (folder, [])


def test_an_interrupted_download_is_finished_next_time(remote: Hub) -> None:
    remote.push(published := sharded(*SHARDS))
    remote.refused[SHARDS[1]] = 403
    with pytest.raises(SkippedError, match="answered 403"):
        snapshots.download(NAME)
    assert snapshots.locate(NAME) is None
    remote.refused.clear()
    folder = snapshots.download(NAME)
    assert {file for file in published if not (folder / file).exists()} == {"unused.safetensors"}


@pytest.mark.parametrize("lost", [*SHARDS, "generation_config.json"])
def test_a_cache_that_lost_a_file_is_mended(lost: str, remote: Hub) -> None:
    remote.push(published := sharded(*SHARDS))
    (snapshots.download(NAME) / lost).resolve().unlink()
    assert (snapshots.download(NAME) / lost).read_bytes() == published[lost]


def test_a_shard_that_was_never_published_is_named(remote: Hub) -> None:
    remote.push(sharded(*SHARDS, "lost.safetensors"))
    with pytest.raises(SkippedError, match=r"has no lost\.safetensors"):
        snapshots.download(NAME)


def test_a_revision_is_a_branch_a_tag_or_a_commit(remote: Hub) -> None:
    tagged, newest = remote.push(files(*USUAL), "v1"), remote.push(files(*USUAL))
    assert snapshots.pin(NAME) == f"{NAME}@{newest}"
    assert snapshots.pin(f"{NAME}@{tagged}") == snapshots.pin(f"{NAME}@v1") == f"{NAME}@{tagged}"
    with pytest.raises(SkippedError, match=r"answered 404 for 'maker/model@v2'"):
        snapshots.download(f"{NAME}@v2")
    with pytest.raises(InputError, match="a commit, a branch or a tag"):
        snapshots.download(f"{NAME}@")


def test_offline_mode_skips_without_asking(remote: Hub, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SkippedError, match="offline"):
        snapshots.download(NAME)
    assert not remote.asked


def test_an_unreachable_hub_counts_as_offline(remote: Hub) -> None:
    remote.shutdown()
    remote.server_close()
    with pytest.raises(SkippedError, match="offline"):
        snapshots.download(NAME)


@pytest.mark.parametrize(("status", "cause"), [(403, "access token"), (404, "does not exist"), (503, "try again")])
def test_a_refusal_is_explained(status: int, cause: str, remote: Hub) -> None:
    remote.push(files(*USUAL))
    remote.refused[""] = status
    with pytest.raises(SkippedError, match=f"answered {status}.*{cause}"):
        snapshots.download(NAME)


def test_a_model_with_pickled_weights_alone_is_skipped(remote: Hub) -> None:
    remote.push(files(*USUAL[1:]))
    with pytest.raises(SkippedError, match="pickled weights"):
        snapshots.download(NAME)
    assert not remote.cache.exists()


@pytest.mark.parametrize("name", ["", "./no/such/folder", "two words"])
def test_a_name_that_is_no_folder_and_no_model_is_bad_input(name: str) -> None:
    with pytest.raises(InputError, match="neither a folder nor"):
        snapshots.download(name)


def test_a_model_of_numbers_needs_no_tokenizer(remote: Hub) -> None:
    remote.push(files(*USUAL[:2]))
    with pytest.raises(SkippedError, match="tokenizer"):
        snapshots.download(NAME)
    folder = snapshots.download(NAME, tokenizer=False)
    assert snapshots.locate(NAME, tokenizer=False) == snapshots.locate(str(folder), tokenizer=False) == folder
    assert snapshots.locate(NAME) is None


@pytest.mark.parametrize("pooling", [(), ("modules.json", "1_Pooling/config.json")])
def test_how_a_model_pools_is_fetched_once(pooling: tuple[str, ...], remote: Hub) -> None:
    remote.push(files(*USUAL, *pooling))
    folder = snapshots.download(NAME)
    snapshots.download_pooling(NAME)
    assert all((folder / file).exists() for file in pooling)
    remote.asked.clear()
    snapshots.download_pooling(NAME)
    assert not remote.asked
