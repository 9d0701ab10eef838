"""Stream the shards to a trial's workers. Each worker reads only its own rows, through its own Ray Data pipeline.

Ray Train's shared split would make all workers begin an epoch together, and one that had run out of rows would then
wait for the others while they waited for its gradients.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import ray.data

from seqarena.components.training.context import Stream
from seqarena.pipelines.experiment.tables import frame_of
from seqarena.runtime.storage import Storage

_BUFFER_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Shards:
    place: Storage
    sizes: dict[str, int]
    """The rows of each shard, by its file name."""
    rows: int

    @classmethod
    def share(cls, folder: Path, rows: int, place: Storage) -> Self:
        """The shards in `folder`, put where every node can read them."""
        names, there = sorted(file.name for file in folder.glob("*.parquet")), place.files()
        for name in names:
            if name not in there:
                (place / name).put(folder / name)
        return cls(place, {name: pq.read_metadata(folder / name).num_rows for name in names}, rows)

    def stream(self, train: pd.DataFrame) -> Stream:
        """The stream of training tables. `train`, the training part of the sample, counts as one more shard."""

        def frames(rank: int, workers: int, seed: int) -> Iterator[pd.DataFrame]:
            rng, mine = np.random.default_rng([seed, rank]), self.slices(rank, workers)
            share = train.iloc[len(train) * rank // workers : len(train) * (rank + 1) // workers]
            while True:
                yield share if len(share) else train
                yield from self._read([mine[i] for i in rng.permutation(len(mine))])

        return Stream(scale=1 + self.rows / len(train), frames=frames)

    def slices(self, rank: int, workers: int) -> list[dict[str, Any]]:
        """A worker's rows, as the `name`, `offset` and `length` of its part of each shard that it reads.

        All workers take equally many steps, so they get equally many rows, or some would go unseen in an epoch.
        """
        total, slices = sum(self.sizes.values()), []
        start, end = total * rank // workers, total * (rank + 1) // workers
        for name, size in self.sizes.items():
            if (length := min(end, size) - max(start, 0)) > 0:
                slices.append({"name": name, "offset": max(start, 0), "length": length})
            start, end = start - size, end - size
        return slices

    def _read(self, slices: list[dict[str, Any]]) -> Iterator[pd.DataFrame]:
        if not slices:
            return
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars, context.execution_options.preserve_order = False, True
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            object_store_memory=_BUFFER_BYTES
        )
        place = self.place

        def load(block: pa.Table) -> pa.Table:
            return pa.concat_tables(
                pq.read_table(pa.BufferReader((place / part["name"]).read())).slice(part["offset"], part["length"])
                for part in block.to_pylist()
            )

        # `read_parquet` would start eight actors for every pass. Reading asks for no CPU, as trials may hold them all.
        shards = ray.data.from_items(slices, override_num_blocks=len(slices)).map_batches(
            load, batch_size=None, batch_format="pyarrow", num_cpus=0, compute=ray.data.TaskPoolStrategy(size=1)
        )
        yield from map(frame_of, shards.iter_batches(batch_size=None, batch_format="pyarrow"))
