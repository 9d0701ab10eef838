"""Where a pretrained model's files come from: a folder, the local cache or the Hugging Face Hub, in that order."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import constants, errors, hf_hub_download, model_info, try_to_load_from_cache

from seqarena.components.errors import InputError, SkippedError

_CONFIG, _WEIGHTS, _SHARD_INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "sentencepiece.bpe.model", "spm.model", "spiece.model")
_TOKENIZER_EXTRAS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")
_GENERATION = "generation_config.json"
_MODULES, _SENTENCE_CONFIG = "modules.json", "sentence_bert_config.json"
_TIMEOUT = 10  # seconds to wait for the Hub's first answer


def locate(name: str, *, tokenizer: bool = True) -> Path | None:
    """The folder of the model `name`, if all of it is on this machine. Never uses the network.

    A model that reads numbers has no tokenizer files, and is asked for with `tokenizer=False`.
    """
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if lack := _lack(_files(folder), tokenizer):
            raise InputError(f"The model folder '{name}' has no {lack}.")
        return folder
    try:
        config = try_to_load_from_cache(name, _CONFIG)
    except errors.HFValidationError:
        raise InputError(f"'{name}' is neither a folder nor the name of a model on the Hugging Face Hub.") from None
    if isinstance(config, str) and not _lack(_files(Path(config).parent), tokenizer):
        return Path(config).parent
    return None


def download(name: str, *, tokenizer: bool = True) -> Path:
    """The folder of the model `name`, fetched first if need be. Fetches no code and no pickle."""
    if folder := locate(name, tokenizer=tokenizer):
        return folder
    if constants.HF_HUB_OFFLINE:
        raise SkippedError(f"offline, and '{name}' is not in the local cache")
    with _asking(name):
        listed = {file.rfilename for file in model_info(name, timeout=_TIMEOUT).siblings or ()}
        if lack := _lack(listed, tokenizer):
            raise SkippedError(f"'{name}' has no {lack}")
        shards = [] if _WEIGHTS in listed else sorted(file for file in listed if _is_shard(file))
        # The file that `locate` takes for the weights comes last, so an interrupted download never looks complete.
        small = [_CONFIG, _GENERATION, *_VOCABULARIES, *_TOKENIZER_EXTRAS]
        wanted = [*small, *shards, _SHARD_INDEX if shards else _WEIGHTS]
        paths = [hf_hub_download(name, file) for file in wanted if file in listed]
    return Path(paths[-1]).parent


def download_pooling(name: str) -> None:
    """Put the files in which sentence-transformers says how to pool beside a downloaded model, if it has any."""
    if Path(name).expanduser().is_dir() or try_to_load_from_cache(name, _MODULES) is not None:
        return  # the cache also remembers that a model has no such file
    if constants.HF_HUB_OFFLINE:
        raise SkippedError(f"offline, and the local cache does not tell how '{name}' pools its vectors")
    with _asking(name):
        # At the commit of the weights, which may no longer be the newest.
        commit = download(name).name
        listed = {file.rfilename for file in model_info(name, revision=commit, timeout=_TIMEOUT).siblings or ()}
        for file in sorted(file for file in listed if file == _SENTENCE_CONFIG or file.endswith(f"Pooling/{_CONFIG}")):
            hf_hub_download(name, file, revision=commit)
        with suppress(errors.RemoteEntryNotFoundError):
            hf_hub_download(name, _MODULES, revision=commit)


def weight_files(folder: Path) -> list[Path]:
    """The safetensors in a model's folder, with their index if there are several."""
    names = _files(folder)
    return [folder / name for name in ([_WEIGHTS] if _WEIGHTS in names else [*filter(_is_shard, names), _SHARD_INDEX])]


@contextmanager
def _asking(name: str) -> Iterator[None]:
    try:
        yield
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        cause = "it does not exist, or needs an access token" if status in (401, 403, 404) else "try again later"
        raise SkippedError(f"the Hugging Face Hub answered {status} for '{name}': {cause}") from None
    except (httpx2.HTTPError, errors.LocalEntryNotFoundError):
        raise SkippedError(f"offline: the Hugging Face Hub cannot be reached, and '{name}' is not cached") from None


def _files(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if path.is_file()}


def _is_shard(file: str) -> bool:
    return file.startswith("model-") and file.endswith(".safetensors")


def _lack(files: Collection[str], tokenizer: bool) -> str | None:
    """The first part of a model that is not among `files`."""
    if _CONFIG not in files:
        return _CONFIG
    if _WEIGHTS not in files and _SHARD_INDEX not in files:
        return f"{_WEIGHTS} (pickled weights can run code, so they are never loaded)"
    if tokenizer and not any(vocabulary in files for vocabulary in _VOCABULARIES):
        return "tokenizer files"
    return None
