"""Where a pretrained model's files come from: a folder, the local cache or the Hugging Face Hub, in that order.

A model on the Hub is called `NAME` or `NAME@REVISION`, where a revision is a commit, a branch or a tag.
"""

import glob
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

import httpx2
from huggingface_hub import constants, errors, hf_hub_download, model_info, snapshot_download, try_to_load_from_cache

from seqarena.components.base.errors import InputError, SkippedError

_CONFIG, WEIGHTS, SHARD_INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model", "spm.model", "spiece.model")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja")
TOKENIZER_FILES = (*_VOCABULARIES, *_TOKENIZER_SETTINGS, "merges.txt")
_SETTINGS = (_CONFIG, "generation_config.json", *_TOKENIZER_SETTINGS)
_MODULES, _POOLING = "modules.json", ("sentence_bert_config.json", f"*Pooling/{_CONFIG}")
_NO_PICKLES = "pickled weights can run code, so they are never loaded"
_TIMEOUT = 10  # seconds to wait for the Hub's first answer


def is_folder(name: str) -> bool:
    """Whether `name` is a folder on this machine, which wins over a model of that name on the Hub."""
    return bool(name) and Path(name).expanduser().is_dir()


def split_revision(name: str) -> tuple[str, str]:
    """The repository and the revision in a name on the Hub."""
    repository, _, revision = name.partition("@")
    return repository, revision or constants.DEFAULT_REVISION


def commit_of(name: str, folder: Path) -> str | None:
    """The commit of `folder`, which `locate` or `download` gave for `name`. None for a folder of the user's."""
    return None if is_folder(name) else folder.name


def at_commit(name: str, commit: str | None) -> str:
    """The model's name with its revision set to `commit`, or unchanged if `commit` is None."""
    if commit is None:
        return name
    if is_folder(name):
        raise InputError(f"'commit' is for a model on the Hugging Face Hub, and '{name}' is a folder.")
    return f"{split_revision(name)[0]}@{commit}"


def pin(name: str, *, tokenizer: bool = True, echo: Callable[[str], None] | None = None) -> str:
    """A name that means the same files on every machine, whatever is pushed to the Hub later. Downloads the model."""
    return at_commit(name, commit_of(name, download(name, tokenizer=tokenizer, echo=echo)))


def locate(name: str, *, tokenizer: bool = True) -> Path | None:
    """The folder of the model `name`, if all of it is on this machine. Never uses the network.

    A model that reads numbers has no tokenizer files, and is asked for with `tokenizer=False`.
    """
    if is_folder(name):
        if missing := _missing_on_disk(folder := Path(name).expanduser(), tokenizer):
            raise InputError(f"The model folder '{name}' has no {missing}.")
        return folder
    repository, revision = split_revision(name)
    if name.endswith("@") or ".." in revision or revision.startswith("/"):
        raise InputError(f"'{name}' needs a commit, a branch or a tag after its @.")
    try:
        # A model loads without some of its settings, and then answers differently, so none of them may be missing.
        cached = snapshot_download(repository, revision=revision, allow_patterns=[*_SETTINGS], local_files_only=True)
    except errors.HFValidationError:
        raise InputError(f"'{name}' is neither a folder nor the name of a model on the Hugging Face Hub.") from None
    except errors.LocalEntryNotFoundError:
        return None
    return None if _missing_on_disk(Path(cached), tokenizer) else Path(cached)


def download(name: str, *, tokenizer: bool = True, echo: Callable[[str], None] | None = None) -> Path:
    """The folder of the model `name`, after fetching whatever the cache lacks. Fetches no code and no pickle."""
    if folder := locate(name, tokenizer=tokenizer):
        return folder
    if echo:
        echo(f"Downloading {name}.")
    if constants.HF_HUB_OFFLINE:
        raise SkippedError(f"offline, and '{name}' is not in the local cache, or only a part of it is")
    repository, revision = split_revision(name)
    with _hub_errors(name):
        listed = {file.rfilename for file in model_info(repository, revision=revision, timeout=_TIMEOUT).siblings or ()}
        if missing := _missing_file(listed, tokenizer):
            raise SkippedError(f"'{name}' has no {missing}")
        # The weights come last: the index names them, and a download that is interrupted never looks complete.
        small = [*_SETTINGS, *TOKENIZER_FILES, *([] if WEIGHTS in listed else [SHARD_INDEX])]
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=small))
        weights = [WEIGHTS] if WEIGHTS in listed else [glob.escape(shard) for shard in _shards(folder)]
        snapshot_download(repository, revision=folder.name, allow_patterns=weights)
    if missing := _missing_on_disk(folder, tokenizer):
        raise SkippedError(f"'{name}' has no {missing}")
    return folder


def download_pooling(name: str) -> None:
    """Download a model's sentence-transformers pooling configuration, if it has any."""
    if is_folder(name):
        return
    repository, commit = split_revision(pin(name))
    if try_to_load_from_cache(repository, _MODULES, revision=commit) is not None:
        return  # the cache also remembers that a model has no such file
    if constants.HF_HUB_OFFLINE:
        raise SkippedError(f"offline, and the local cache does not tell how '{name}' pools its vectors")
    with _hub_errors(name), suppress(errors.RemoteEntryNotFoundError):
        snapshot_download(repository, revision=commit, allow_patterns=[_CONFIG, *_POOLING])
        hf_hub_download(repository, _MODULES, revision=commit)


def weight_files(folder: Path) -> list[str]:
    """The safetensors files that hold the weights of the model in `folder`."""
    return [WEIGHTS] if (folder / WEIGHTS).is_file() or not (folder / SHARD_INDEX).is_file() else _shards(folder)


def _shards(folder: Path) -> list[str]:
    try:
        shards = sorted({str(file) for file in json.loads((folder / SHARD_INDEX).read_bytes())["weight_map"].values()})
    except (ValueError, LookupError, TypeError, AttributeError):
        shards = []
    if not shards:
        raise InputError(f"{folder / SHARD_INDEX} does not list the files of the model's weights.")
    for shard in shards:
        path = PureWindowsPath(shard)  # accepts both / and \ as separators
        if path.anchor or ".." in path.parts:
            raise InputError(f"{folder / SHARD_INDEX} names '{shard}', which is outside the model's folder.")
        if path.suffix != ".safetensors":
            raise InputError(f"{folder / SHARD_INDEX} names '{shard}', which is not safetensors ({_NO_PICKLES}).")
    return shards


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (errors.HfHubHTTPError, httpx2.HTTPError, errors.LocalEntryNotFoundError) as error:
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        if not isinstance(refusal, errors.HfHubHTTPError):
            raise SkippedError(f"offline: the Hugging Face Hub cannot be reached, and '{name}' is not cached") from None
        status = refusal.response.status_code
        cause = "it does not exist, or needs an access token" if status in (401, 403, 404) else "try again later"
        raise SkippedError(f"the Hugging Face Hub answered {status} for '{name}': {cause}") from None


def _missing_on_disk(folder: Path, tokenizer: bool) -> str | None:
    """Describe the first required model file that is missing from `folder`, if any."""
    if missing := _missing_file({path.name for path in folder.iterdir() if path.is_file()}, tokenizer):
        return missing
    absent = (file for file in weight_files(folder) if not (folder / file).is_file())
    return next((f"{file}, which its {SHARD_INDEX} names" for file in absent), None)


def _missing_file(files: Collection[str], tokenizer: bool) -> str | None:
    """Describe the first required model file that is missing from `files`, if any."""
    if _CONFIG not in files:
        return _CONFIG
    if WEIGHTS not in files and SHARD_INDEX not in files:
        return f"{WEIGHTS} ({_NO_PICKLES})"
    if tokenizer and not any(vocabulary in files for vocabulary in _VOCABULARIES):
        return "tokenizer files"
    return None
