"""Finding and fetching models. The Hub is played by a stand-in; nothing here uses the network."""

from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from huggingface_hub import constants, errors

from seqarena.components import hub
from seqarena.components.errors import InputError, SkippedError

NAME = "maker/model"
COMMIT = "0" * 40


class StandIn:
    """Lists `files`, or raises `error`, and downloads into a cache with the real layout."""

    def __init__(self, cache: Path) -> None:
        self.repository = cache / "models--maker--model"
        self.files = ["model.safetensors", "config.json", "vocab.txt", "pytorch_model.bin", "modeling.py"]
        self.error: Exception | None = None
        self.breaks_at: str | None = None

    def model_info(self, name: str, timeout: float, revision: str = COMMIT) -> SimpleNamespace:
        if self.error:
            raise self.error
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in self.files])

    def hf_hub_download(self, name: str, file: str, revision: str = COMMIT) -> str:
        if file == self.breaks_at:
            raise httpx2.ReadError("connection lost")
        for path, text in [("refs/main", COMMIT), (f"snapshots/{COMMIT}/{file}", "{}")]:
            (self.repository / path).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / path).write_text(text)
        return str(self.repository / path)


@pytest.fixture(autouse=True)
def remote(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> StandIn:
    remote = StandIn(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "model_info", remote.model_info)
    monkeypatch.setattr(hub, "hf_hub_download", remote.hf_hub_download)
    return remote


def test_only_the_needed_files_are_fetched_and_then_the_hub_is_left_alone(remote: StandIn) -> None:
    folder = hub.download(NAME)
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors", "vocab.txt"]
    remote.error = AssertionError("the Hub was asked again")
    assert hub.download(NAME) == folder


def test_an_interrupted_download_is_finished_next_time(remote: StandIn) -> None:
    remote.files = ["config.json", "vocab.txt", "model.safetensors.index.json", "model-00001-of-00001.safetensors"]
    remote.breaks_at = remote.files[-1]
    with pytest.raises(SkippedError, match="offline"):
        hub.download(NAME)
    assert hub.locate(NAME) is None
    remote.breaks_at = None
    assert {path.name for path in hub.download(NAME).iterdir()} == set(remote.files)


def test_offline_mode_skips_without_asking(remote: StandIn, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    remote.error = AssertionError("the Hub was asked")
    with pytest.raises(SkippedError, match="offline"):
        hub.download(NAME)


def test_an_unreachable_hub_counts_as_offline(remote: StandIn) -> None:
    remote.error = httpx2.ConnectError("no route")
    with pytest.raises(SkippedError, match="offline"):
        hub.download(NAME)


@pytest.mark.parametrize(("status", "cause"), [(403, "access token"), (404, "does not exist"), (503, "try again")])
def test_a_refusal_is_explained(status: int, cause: str, remote: StandIn) -> None:
    response = httpx2.Response(status, request=httpx2.Request("GET", "https://hub.invalid"))
    remote.error = errors.HfHubHTTPError("refused", response=response)
    with pytest.raises(SkippedError, match=f"answered {status}.*{cause}"):
        hub.download(NAME)


def test_a_model_with_pickled_weights_alone_is_skipped(remote: StandIn) -> None:
    remote.files.remove("model.safetensors")
    with pytest.raises(SkippedError, match="pickled weights"):
        hub.download(NAME)
    assert not remote.repository.exists()


@pytest.mark.parametrize("name", ["", "./no/such/folder", "two words"])
def test_a_name_that_is_no_folder_and_no_model_is_bad_input(name: str) -> None:
    with pytest.raises(InputError, match="neither a folder nor"):
        hub.download(name)


def test_a_model_of_numbers_needs_no_tokenizer(remote: StandIn) -> None:
    remote.files = ["config.json", "model.safetensors"]
    with pytest.raises(SkippedError, match="tokenizer"):
        hub.download(NAME)
    folder = hub.download(NAME, tokenizer=False)
    assert hub.locate(NAME, tokenizer=False) == hub.locate(str(folder), tokenizer=False) == folder
    assert hub.locate(NAME) is None


def test_how_a_model_pools_is_fetched_once(remote: StandIn) -> None:
    remote.files += ["modules.json", "1_Pooling/config.json"]
    folder = hub.download(NAME)
    hub.download_pooling(NAME)
    assert (folder / "1_Pooling" / "config.json").exists()
    remote.error = AssertionError("the Hub was asked again")
    hub.download_pooling(NAME)
