"""Predictions by a pool of actors on Ray Data.

The nodes need share no disk with the client: the Bundle and the instances travel through Ray's object store. So the
instances go in rounds of a bounded size, each a Dataset with one batch in each block.
"""

import io
import logging
import pickle
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.exceptions import RayError

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction
from seqarena.pipelines.bulk.batches import Pool
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.runtime.cluster import connect, live_nodes
from seqarena.runtime.environment import apply_defaults

ROUND_BYTES = 2**26
"""Each round starts its actors anew, and so should take far longer than loading the model does."""


def predict_on_ray(folder: Path, batches: Iterable[list[Any]], pool: Pool) -> Iterator[list[Prediction]]:
    """The predictions of the Bundle in `folder` for each batch of parsed instances, in order."""
    joined = ray.is_initialized()
    if not joined:
        connect(pool.address)
    try:
        size, bundle = _size(pool), ray.put(_packed(folder))
        device = "cuda" if pool.gpus_per_worker else "cpu"
        for blocks in _rounds(batches):
            dataset, actors = ray.data.from_blocks(blocks), min(size, len(blocks))
            _configure(dataset.context)
            answered = dataset.map_batches(
                _Predictor,
                fn_constructor_args=([bundle], device),  # in a list, it stays a reference
                compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=actors, max_size=actors),
                batch_size=1,
                batch_format="pyarrow",
                num_cpus=1,
                num_gpus=pool.gpus_per_worker,
            )
            blocks.clear()
            for block in answered.iter_batches(batch_size=None, batch_format="pyarrow"):
                for answer in map(pickle.loads, block["pickle"].to_pylist()):
                    if isinstance(answer, InputError):
                        raise answer
                    yield answer
    except RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise StageError(f"Predicting on the Ray cluster at {pool.address} failed: {cause}") from error
    finally:
        if not joined:
            ray.shutdown()


class _Predictor:
    def __init__(self, archive: list[Any], device: str) -> None:
        apply_defaults()
        self._scratch = tempfile.TemporaryDirectory()  # some models read their files when first asked
        with tarfile.open(fileobj=io.BytesIO(ray.get(archive[0]))) as files:
            files.extractall(self._scratch.name, filter="data")
        self._bundle = Bundle.load(Path(self._scratch.name), device)

    def __call__(self, block: pa.Table) -> pa.Table:
        try:
            return _block(self._bundle.predict(pickle.loads(block["pickle"][0].as_py())))
        except InputError as refusal:  # as a value, it reaches the user without Ray's traceback
            return _block(refusal)


def _block(value: object) -> pa.Table:
    """Instances and predictions have no one Arrow type, so a block is a single row that holds them all."""
    return pa.table({"pickle": pa.array([pickle.dumps(value)], pa.large_binary())})


def _rounds(batches: Iterable[list[Any]]) -> Iterator[list[pa.Table]]:
    blocks, held = [], 0
    for block in map(_block, batches):
        blocks.append(block)
        if (held := held + block.nbytes) >= ROUND_BYTES:
            yield blocks
            blocks, held = [], 0
    if blocks:
        yield blocks


def _size(pool: Pool) -> int:
    """The number of actors that fit on the live nodes, capped at `pool.workers`."""
    nodes = live_nodes()
    if not (room := TrialResources(gpus=pool.gpus_per_worker).room(nodes)):
        raise InputError(
            f"A worker needs 1 CPU and {pool.gpus_per_worker:g} GPU on one node, and none fits: Ray has "
            f"{sum(n.cpus for n in nodes):g} CPUs and {sum(n.gpus for n in nodes):g} GPUs on {len(nodes)} node(s)."
        )
    return min(pool.workers or room, room)


def _packed(folder: Path) -> bytes:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as files:
        files.add(folder, arcname=".")
    return archive.getvalue()


def _configure(context: ray.data.DataContext) -> None:
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
