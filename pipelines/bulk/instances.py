"""The instances at a location, in lists of a bounded size."""

from collections.abc import Iterator

from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.inputs import instance_chunks


def read_instances(location: str, task: str, trained: Roles, options: ReadOptions) -> Iterator[list[object]]:
    return instance_chunks(location, task, trained, options)
