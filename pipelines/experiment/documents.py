"""An experiment before it is validated: its file, its short forms and its relative paths."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.sources.source import Local, Sample, is_local, parse_source
from seqarena.components.evaluation.custom_metric import resolve_metric

FORMAT_VERSION = 1
PARTS = ("path", "validation", "test")

_TABLE_SUFFIX = r"(?i)\.(csv|tsv|txt|parquet|xlsx|jsonl?|gz)$"
_MAX_FILE_BYTES, _MAX_DEPTH, _MAX_VALUES = 2**20, 64, 100_000


def read(path: Path) -> dict[str, Any]:
    """The experiment file at `path`, normalised."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MB, the limit for an experiment file.")
        document = _load(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        cause = re.sub(r":\n.*\n *\^", "", str(error))  # the line that it quotes may hold a password
        raise InputError(f"{path} is not valid YAML: {' '.join(cause.split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is {'empty' if document is None else 'not a mapping of keys to values'}.")
    if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which needs a newer seqarena.")
    return normalised(document, path.parent)


def assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set the dotted `key`. A searcher or scheduler that was only a name keeps it."""
    *path, last = key.split(".")
    if key.startswith(f"families.{catalog.PRETRAINED_PREFIX}") and len(path) > 1:
        name = ".".join(path[1:]).removesuffix(".resources")  # a model's name may hold dots
        path = ["families", family_name(name, Path.cwd()), *["resources"] * (path[-1] == "resources")]
    for step in path:
        if not isinstance(document.get(step), dict):
            document[step] = {"name": document.get(step)} if step in ("searcher", "scheduler") else {}
        document = document[step]
    document[last] = value


def family_settings(families: Any) -> dict[str, dict[str, Any]]:
    if isinstance(families, str):
        families = [name.strip() for name in families.split(",") if name.strip()]
    if isinstance(families, list | tuple):
        families = {str(name): {} for name in families}
    if not families or not isinstance(families, Mapping):
        raise InputError("'families' must name at least one family, as a list or with settings for each.")
    for name, settings in families.items():
        if not isinstance(settings or {}, Mapping):
            raise InputError(f"'families.{name}' must be a mapping of settings, such as {{width: 128}}.")
    return {str(name): dict(settings or {}) for name, settings in families.items()}


def _resolved(location: str, base: Path) -> str:
    return os.path.abspath(base / os.path.expanduser(location))  # noqa: PTH100, PTH111 (keeps symlinks' names)


def family_name(name: str, base: Path) -> str:
    model = name.removeprefix(catalog.PRETRAINED_PREFIX)
    is_folder = model != name and Path(_resolved(model, base)).is_dir()
    return catalog.PRETRAINED_PREFIX + _resolved(model, base) if is_folder else name


def normalised(document: dict[str, Any], base: Path) -> dict[str, Any]:
    """The document with its short forms spelled out, and its paths resolved against `base`."""

    def if_a_path(value: Any) -> Any:
        if isinstance(value, list):
            return [if_a_path(item) for item in value]
        is_path = isinstance(value, str) and re.search(r"[./]", value) and Path(_resolved(value, base)).exists()
        return _resolved(value, base) if is_path else value

    document = dict(document)
    data = document.get("data") or {}
    document["data"] = data = dict(data) if isinstance(data, Mapping) else {"path": data}
    for part in PARTS:
        if isinstance(location := data.get(part), str) and location:
            data[part] = ",".join(
                _resolved(side.location, base) if isinstance(side, Local) else side.location
                for side in parse_source(location, base).sides
            )
    if isinstance(suite := data.get("expectations"), str):
        data["expectations"] = _resolved(suite, base)
    if isinstance(hierarchy := data.get("hierarchy"), str | os.PathLike):
        file = _resolved(hierarchy := os.fspath(hierarchy), base)
        is_file = os.path.isfile(file) or re.search(_TABLE_SUFFIX, hierarchy)  # noqa: PTH113 (Path raises for a long name)
        data["hierarchy"] = file if is_file else hierarchy
    if isinstance(search := document.get("search"), Mapping) and isinstance(metric := search.get("metric"), str):
        document["search"] = {**search, "metric": resolve_metric(metric, base)}
    resources = document.get("resources")
    if isinstance(resources, Mapping) and isinstance(storage := resources.get("storage"), str) and is_local(storage):
        document["resources"] = {**resources, "storage": _resolved(storage, base)}
    if document.get("families") is not None:
        document["families"] = {
            family_name(name, base): {key: if_a_path(value) for key, value in settings.items()}
            for name, settings in family_settings(document["families"]).items()
        }
    return document


def default_name(location: str) -> str:
    """The file's stem. For parallel text it includes the direction: train.de,train.en gives train_de-en."""
    sides = parse_source(location).sides
    names = [side.name if isinstance(side, Sample) else side.redacted for side in sides]
    names = [name.split("?")[0].removesuffix(".gz") for name in names]
    first, last = PurePosixPath(names[0]), PurePosixPath(names[-1])
    if first.stem != last.stem:
        name = f"{first.stem}-{last.stem}"
    else:
        name = first.stem if first.suffix == last.suffix else f"{first.stem}_{first.suffix[1:]}-{last.suffix[1:]}"
    return re.sub(r"[^\w.-]+|\.{2,}", "_", name).strip("_.-")[:100] or "model"


def _load(content: bytes, name: str) -> Any:
    """YAML with limits on depth and size, since aliases let a few lines expand to billions of values."""
    depth = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise InputError(f"{name} is nested too deeply: the limit is {_MAX_DEPTH} levels.")
    nodes = [(yaml.compose(content, yaml.SafeLoader), 0)]
    for node, depth in nodes:  # grows as it is walked
        if len(nodes) > _MAX_VALUES or depth > _MAX_DEPTH:
            raise InputError(f"{name} holds over {_MAX_VALUES:,} values or {_MAX_DEPTH} levels, counting its aliases.")
        if isinstance(node, yaml.SequenceNode):
            nodes += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            nodes += [(item, depth + 1) for pair in node.value for item in pair]
    try:
        return yaml.safe_load(content)
    except (ValueError, LookupError, AttributeError) as error:  # as for the date 2024-13-01
        raise InputError(f"{name} holds a value that is not valid YAML: {error}. Put it in quotes.") from None
