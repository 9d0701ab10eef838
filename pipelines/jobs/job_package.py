"""A job's working folder: the files of our wheel, the experiment, and the local files that it names."""

import shutil
from importlib import resources
from importlib.metadata import distribution
from pathlib import Path

import yaml

from seqarena.components.base.errors import InputError
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.source import Local, Source
from seqarena.pipelines.experiment.config import Experiment

EXPERIMENT = "experiment.yaml"
MAX_BYTES = 95 * 2**20  # the Jobs API takes 100 MiB, of which our own files need a few


def pack(experiment: Experiment, folder: Path) -> None:
    """Fill `folder`. Ray sends it to every node, and puts it first on the path of every process of the job."""
    for source in experiment.data.sources.values():
        source.check()
    named = experiment.family_files()
    document = experiment.relocated({file: _add(Local(file), folder, f"models/{n}") for n, file in enumerate(named)})
    for part, source in experiment.data.sources.items():
        copies = (_add(side, folder, f"data/{part}/{n}") for n, side in enumerate(source.sides))
        document["data"][part] = ",".join(copies)
    if suite := experiment.data.expectations:
        document["data"]["expectations"] = _add(Local(suite), folder, "expectations")
    if pairs := experiment.data.hierarchy_file:
        document["data"]["hierarchy"] = _add(Local(pairs), folder, "hierarchy")
    if (metric := experiment.search.custom_metric()) and metric.local_files:
        for name, file in metric.local_files.items():
            _add(Local(str(file)), folder, str(Path("metric", name).parent))
        document["search"]["metric"] = f"metric/{Path(document['search']['metric']).name}"
    document["resources"]["address"] = "auto"
    (folder / EXPERIMENT).write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
    _add_wheel(folder)


def _add(source: Source, folder: Path, place: str) -> str:
    """Copy a local file into `folder`, and return its path in the job. An address is left for the cluster to fetch."""
    if not isinstance(source, Local):
        return source.location
    _check_size([*files_in(folder), *source.local_files()], source.location)
    copy = source.fetch(folder / place)
    return copy.relative_to(folder).as_posix()


def _check_size(files: list[Path], location: str) -> None:
    if (size := sum(file.stat().st_size for file in files)) > MAX_BYTES:
        raise InputError(
            f"With {location}, the job has {size / 2**20:,.0f} MiB of files, and the Ray Jobs API takes "
            f"{MAX_BYTES >> 20}. Give large data as an s3:// address, and a large model by its name on the Hub."
        )


def _add_wheel(folder: Path) -> None:
    """Add seqarena unpacked: Ray would hand a wheel to pip, which would download PyTorch again on every node."""
    ours = distribution("seqarena")
    ignored = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(str(resources.files("seqarena")), folder / "seqarena", ignore=ignored)
    (records := folder / f"seqarena-{ours.version}.dist-info").mkdir()
    (records / "METADATA").write_text(ours.read_text("METADATA") or "", encoding="utf-8")
