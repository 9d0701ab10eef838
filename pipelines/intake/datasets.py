"""Read, check and split an experiment's files. The first stages and `inspect` share these steps."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.task import Prepared
from seqarena.components.data.columns.texts import refuse_second_text
from seqarena.components.data.sources.source import Local, Parallel, Source
from seqarena.components.data.tables.canonical import is_categorical
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.reading.guessing import naming_the_guess
from seqarena.components.reading.reader import read_dataset
from seqarena.components.reading.unused_options import refuse_unused, without_unused
from seqarena.pipelines.experiment.config import Data, Experiment
from seqarena.runtime.environment import apply_defaults

_HASHED_ROWS = 2**18


def checked_datasets(experiment: Experiment) -> tuple[dict[str, Dataset], list[dict[str, Any]]]:
    """Each file of the experiment as it is read, and the checks that they passed."""
    apply_defaults()
    with tempfile.TemporaryDirectory() as scratch:
        files = experiment.data.fetch(Path(scratch))
        datasets = read_files(experiment, files)
        from seqarena.pipelines.intake.checks import check_files  # Great Expectations takes seconds to import

        return datasets, check_files(experiment.data, datasets, files)


def read_files(experiment: Experiment, files: Mapping[str, Path], shards: Path | None = None) -> dict[str, Dataset]:
    """Read each file of the experiment. The validation and test files are read the way the main one was.

    For streamed data, this returns the sample, and writes the rest to the folder `shards` if one is given.
    """

    def held_out(main: Dataset) -> dict[str, Dataset]:
        alike = experiment.data.model_copy(update=main.roles.model_dump())
        spec = catalog.layout(main.task).known_labels(main)
        return {part: _read(file, alike, main.task, spec) for part, file in files.items() if part != "path"}

    if experiment.task:
        refuse_unused(experiment.data, experiment.task, files.values())
    if experiment.data.stream and experiment.task:
        from seqarena.pipelines.streaming.sharding import shard

        with tempfile.TemporaryDirectory() as scratch:
            main = shard(files["path"], experiment.data, experiment.task, shards or Path(scratch) / "shards", held_out)
    else:
        main = _read(files["path"], experiment.data, experiment.task)
    if not experiment.task:
        with naming_the_guess(main.task):
            refuse_unused(experiment.data, main.task, files.values())
    datasets = {"path": main, **held_out(main)}
    for dataset in datasets.values() if "text_pair_column" in catalog.layout(main.task).options else ():
        refuse_second_text(main.roles, experiment.data, [name for name in dataset.columns if name not in main.columns])
    return datasets


def _read(file: Path, options: ReadOptions, task: str | None, spec: Mapping[str, Any] | None = None) -> Dataset:
    try:
        return read_dataset(file, options, task, spec=spec)
    except InputError as error:  # an experiment has up to three files, so the message must say which
        raise InputError(str(error) if file.name in str(error) else f"{file.name}: {error}") from None


def usable_options(data: Data, task: str) -> Data:
    """`data` without the options that have no effect on its files. Meant for options inherited from an earlier run."""
    sources = [_local_sources(source) for source in data.sources.values()]
    return without_unused(data, task, chain(*sources) if all(sources) else ())


def _local_sources(source: Source) -> list[Path]:
    """The local paths of `source`: its file, folder or pair, or one file of each suffix that a glob matches."""
    if not all(isinstance(side, Local) for side in source.sides):
        return []
    if isinstance(source, Parallel) or Path(source.location).exists():
        return [Path(source.location)]
    try:
        return list({file.suffix: file for file in source.local_files()}.values())
    except InputError:  # a run is reproduced from its copy of the data, so the original may be gone
        return []


def split(experiment: Experiment, datasets: Mapping[str, Dataset]) -> Prepared:
    main = datasets["path"]
    task = catalog.task_class(main.task)
    with naming_the_guess(None if experiment.task else main.task):
        refuse_unused(experiment.data, main.task)  # DVC does not read the files again for a change to the split alone
        prepared = task.prepare(main, experiment.data, datasets.get("validation"), datasets.get("test"))
        prepared = prepared.task.complete(prepared, experiment.data)
    return replace(prepared, task=prepared.task.with_metric(experiment.search.custom_metric()))


def outline(datasets: Mapping[str, Dataset], prepared: Prepared) -> dict[str, Any]:
    """What was read and decided, as `inspect --json` prints it."""
    main = datasets["path"]
    others = [
        f"In the {part} file: {text}" for part, data in datasets.items() if data is not main for text in data.warnings
    ]
    return {
        "task": main.task,
        "rows": main.rows,
        "columns": main.columns,
        "roles": main.roles.model_dump(mode="json", exclude_none=True),
        "split": {"train": len(prepared.train), "validation": len(prepared.validation), "test": len(prepared.test)},
        "notes": [*main.notes, *prepared.notes],
        "warnings": [*main.warnings, *others, *prepared.warnings],
        **prepared.findings,
    }


def data_version(datasets: Mapping[str, Dataset]) -> str:
    """A hash of the rows as they were read. Saving the same table in another way does not change it."""
    digest = hashlib.sha256()
    for part, dataset in datasets.items():
        for label, frame in ((part, dataset.frame), ("future", dataset.future)):
            if frame is None:
                continue
            digest.update(label.encode())
            for name in frame.columns.drop("line"):
                digest.update(name.encode())
                for piece in _hashed(frame[name]):
                    digest.update(piece)
    return digest.hexdigest()[:32]


def _hashed(column: pd.Series) -> Iterator[bytes]:
    """The bytes to hash, in pieces: raw bytes for numbers and times, and the `repr` of a list for anything else."""
    if is_categorical(column):
        words, codes = np.array([*map(repr, column.cat.categories), "None"], dtype=object), column.array.codes
        yield b"["
        for start in range(0, len(codes), _HASHED_ROWS):
            yield (", " * (start > 0) + ", ".join(words[codes[start : start + _HASHED_ROWS]].tolist())).encode()
        yield b"]"
    elif len(column) and isinstance(column.iloc[0], bytes):
        yield from (hashlib.sha256(cell).digest() for cell in column)
    else:
        yield repr(column.tolist()).encode() if column.dtype == object else column.to_numpy().tobytes()
