"""Saving and loading a writer in a Bundle's folder. Tied weights are stored once."""

import json
from pathlib import Path
from typing import Any

from seqarena.components.core.family import Family, Mode
from seqarena.components.decoding.writer import Writer
from seqarena.components.training.weights import load_weights, save_weights

_WRITER, _TIES = "writer", "ties.json"


def save_writer(writer: Writer, folder: Path) -> None:
    (folder / _WRITER).mkdir()
    writer.save(folder / _WRITER)
    state = writer.state_dict(keep_vars=True)
    first_names: dict[int, str] = {}
    stored_as = {name: first_names.setdefault(id(value), name) for name, value in state.items()}
    save_weights({name: state[name] for name in first_names.values()}, folder)
    (folder / _TIES).write_text(json.dumps({name: first for name, first in stored_as.items() if name != first}))


def load_writer(family: Family[Any], config: Any, mode: Mode, folder: Path) -> Writer:
    writer = family.restore_writer(config, mode, folder / _WRITER)
    weights = load_weights(folder)
    ties = json.loads((folder / _TIES).read_text())
    writer.load_state_dict(weights | {name: weights[first] for name, first in ties.items()})
    return writer
