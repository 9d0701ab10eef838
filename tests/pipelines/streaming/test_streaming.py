import itertools
import json

import pandas as pd
import pytest

from seqarena import InputError
from seqarena.components import fitting
from seqarena.components.core import catalog
from seqarena.components.data.tables import limits
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.reading.reader import read_chunks, read_dataset
from seqarena.components.training.context import FitContext, Stream
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.tables import read_table
from seqarena.pipelines.intake.datasets import read_files, split
from tests import toys


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(limits, "LARGE_BYTES", 2**12)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 2**12)


def sharded(source, task, folder):
    experiment = Experiment.build(str(source), {"task": task, "stream": 200})
    datasets = read_files(experiment, {"path": source}, folder / "shards")
    shards = [read_table(file) for file in sorted(folder.glob("shards/*.parquet"))]
    return experiment, datasets, shards


def write(task, folder):
    if task == "classify":
        toys.reviews(1500).to_csv(source := folder / "reviews.csv", index=False)
    elif task == "tag":
        (source := folder / "places.conll").write_text(toys.conll(900))
    elif task == "translate":
        for name, lines in zip(("a.de", "a.en"), zip(*toys.reversals(900), strict=True), strict=True):
            (folder / name).write_text("\n".join(lines) + "\n")
        source = folder / f"a.de,{folder}/a.en"
    else:
        (source := folder / "corpus.txt").write_text(toys.corpus(900))
    return source


def test_every_row_is_in_the_sample_or_in_one_shuffled_shard_and_no_text_is_in_both(tmp_path):
    rows = pd.concat([toys.reviews(1000)] * 2).sort_values("label")
    rows.iloc[-300:, 1] = "GOOD"  # another spelling, far from the first
    rows.to_csv(tmp_path / "sorted.csv", index=False)
    _, datasets, shards = sharded(tmp_path / "sorted.csv", "classify", tmp_path)
    sample, rest = datasets["path"].frame, pd.concat(shards)

    assert sorted([*sample["line"], *rest["line"]]) == list(range(2, 2002))
    assert (datasets["path"].rows, len(sample)) == (2000, pytest.approx(200, abs=4))
    assert not set(sample["text"]) & set(rest["text"])
    assert all(set(shard["label"]) == {"good", "bad"} for shard in shards if len(shard) > 20)
    assert json.loads((tmp_path / "shards" / "record.json").read_text())["rows"] == len(rest)


def test_a_corpus_keeps_its_order_and_its_end_is_the_sample(tmp_path):
    _, datasets, shards = sharded(source := write("generate", tmp_path), "generate", tmp_path)
    assert "".join(pd.concat([*shards, datasets["path"].frame])["text"]) == source.read_text()
    assert len(datasets["path"].frame) == 200


@pytest.mark.parametrize(
    ("task", "family"),
    [("classify", "cnn"), ("tag", "cnn"), ("translate", "gru"), ("generate", "gru"), ("fill", "bert")],
)
def test_an_epoch_reads_about_all_of_the_stream(task, family, tmp_path):
    experiment, datasets, shards = sharded(write(task, tmp_path), task, tmp_path)
    prepared, read = split(experiment, datasets), []

    def frames(rank, workers, seed):
        for shard in itertools.cycle([prepared.train, *shards]):
            read.append(len(shard))
            yield shard

    rows = len(prepared.train) + sum(map(len, shards))
    known = catalog.learner(prepared.task, family).Config.model_fields
    settings = {
        key: value for key, value in {"width": 16, "layers": 1, "heads": 2, "epochs": 1}.items() if key in known
    }
    fit_context = FitContext(next(iter(prepared.task.metrics)), stream=Stream(rows / len(prepared.train), frames))
    fitting.fit(prepared.task, family, settings | {"batch_size": 4}, prepared.train, None, fit_context)
    assert 0.7 * rows < sum(read) < 1.5 * rows


def test_parallel_files_of_unequal_length_are_refused(tmp_path):
    source = write("translate", tmp_path)
    with (tmp_path / "a.en").open("a") as target:
        target.write("ONE MORE\n")
    with pytest.raises(InputError, match=r"a\.de has 900 lines and a\.en has 901"):
        sharded(source, "translate", tmp_path)


@pytest.mark.parametrize(
    ("encoding", "given", "mark"),
    [("cp1252", "cp1252", "é"), ("cp1252", None, "é"), ("utf-16", None, "é"), ("utf-8", None, "\rand")],
    ids=["named", "guessed", "marked", "stray carriage return"],
)
def test_parallel_files_give_in_pieces_what_they_give_whole(tmp_path, monkeypatch, encoding, given, mark):
    monkeypatch.setattr(limits, "LARGE_BYTES", 4000)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 4000)
    for name, marked in (("a.fr", 100), ("a.en", 500)):
        lines = [f"{'<table> ' * (n == 200)}line {n}{mark * (n == marked)} of {name}\n" for n in range(600)]
        (tmp_path / name).write_bytes("".join(lines).encode(encoding))
    source, options = tmp_path / f"a.fr,{tmp_path}/a.en", ReadOptions(encoding=given)
    frames = [piece.frame for piece in read_chunks(source, options, "translate", Diagnostics())]
    assert len(frames) >= 3
    pd.testing.assert_frame_equal(
        pd.concat(frames, ignore_index=True), read_dataset(source, options, "translate").frame
    )


def test_a_label_that_is_spaced_otherwise_in_a_later_piece_is_the_same_label(tmp_path):
    rows = toys.reviews(1000).assign(label=["very good", "bad"] * 250 + ["very  good", "bad"] * 250)
    rows.to_csv(tmp_path / "spaced.csv", index=False)
    _, datasets, shards = sharded(tmp_path / "spaced.csv", "classify", tmp_path)
    assert set(pd.concat([datasets["path"].frame, *shards])["label"]) == {"very good", "bad"}


def test_tables_in_subfolders_stream_though_their_names_have_no_extension(tmp_path):
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        toys.reviews(20).to_csv(tmp_path / day / "part-00000", index=False)
    frames = [piece.frame for piece in read_chunks(tmp_path, ReadOptions(), "classify", Diagnostics())]
    assert [(len(frame), set(frame["label"])) for frame in frames] == [(20, {"good", "bad"})] * 2


def test_streaming_needs_a_task_that_can_stream():
    with pytest.raises(InputError, match="--stream needs --task"):
        Experiment.build("a.csv", {"stream": 1000, "task": "forecast"})
