"""`predict` gives a file in chunks the predictions, byte for byte, that it gives the file whole."""

import gzip
import json
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import seqarena
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, copy_bundle
from seqarena.components.data.files import parquet
from seqarena.components.data.tables import limits
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from seqarena.pipelines.bulk import batches
from tests import toys
from tests.written import saved

REVIEWS = toys.reviews(900, seed=1)
LINES = "".join(f"{text}\n" * (place % 50 > 0) or "\n" for place, text in enumerate(REVIEWS["text"]))
SHOPS = pd.concat(toys.sales(48, seed).assign(shop=lambda f, n=seed: f["shop"] + str(9 - n)) for seed in range(8))
WIDE = pd.concat([SHOPS.assign(month=SHOPS["month"] + pd.DateOffset(years=4 * n)) for n in range(8)])
WIDE = WIDE.pivot(index="month", columns="shop", values="sales").assign(late=lambda f: f["north9"].iloc[350:])
TEXTS = {
    "lines.txt": LINES.encode(),
    "lines.txt.gz": gzip.compress(LINES.encode()),
    "blank_rows.csv": (REVIEWS.to_csv(index=False).replace("bad\n", "bad\n,\n") + "the end,good\n").encode(),
    "one_column.csv": f"text\n{LINES}".encode(),
    "instances.jsonl": REVIEWS[["text"]].to_json(orient="records", lines=True).encode(),
    "late_key.jsonl": (REVIEWS[["text"]].to_json(orient="records", lines=True) + '{"text": "a", "b": 1}').encode(),
    "rows.parquet": REVIEWS.to_parquet(),
}
SERIES = {
    "grouped.csv": SHOPS.to_csv(index=False).encode(),
    "by_time.csv": SHOPS.sort_values("month", kind="stable").to_csv(index=False).encode(),
    "other_names.parquet": SHOPS.sort_values("month", kind="stable").rename(columns={"shop": "sku"}).to_parquet(),
    "wide.csv": WIDE.to_csv().encode(),
    "in_rows.csv": WIDE.iloc[:6, :16].T.sample(400, replace=True, random_state=0).reset_index(drop=True).to_csv(),
    "instances.jsonl": "".join(
        json.dumps({"values": [n, 1, 2], "id": n if n > 400 else None}) + "\n" for n in range(500)
    ),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    @cache
    def model(task):
        data = read_frame(toys.reviews() if task == "classify" else toys.sales(), ReadOptions())
        split = catalog.task_class(task).prepare(data, SplitOptions(horizon=2, transform="none"))
        family, folder = "tfidf" if task == "classify" else "naive", tmp_path_factory.mktemp(task)
        fit(split.task, family, {}, split.train, None, FitContext(next(iter(split.task.metrics)))).bundle.save(
            folder / "a"
        )
        copy_bundle(folder / "a", folder / "b", roles=data.roles)
        return folder / "b"

    return model


@pytest.fixture
def divide(monkeypatch):
    """From now on files are read in small chunks. Gives the sizes of the batches that are predicted."""

    def divide():
        sizes, predict = [], Bundle.predict
        monkeypatch.setattr(limits, "CHUNK_BYTES", 2000)
        monkeypatch.setattr(limits, "LARGE_BYTES", 4000)
        monkeypatch.setattr(parquet, "_ROWS", 64)
        monkeypatch.setattr(Bundle, "predict", lambda self, batch: sizes.append(len(batch)) or predict(self, batch))
        return sizes

    return divide


def written(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


@pytest.mark.parametrize(("task", "name"), [*(("classify", n) for n in TEXTS), *(("forecast", n) for n in SERIES)])
def test_every_kind_of_file_is_read_as_it_is_when_whole(command, model, divide, task, name):
    path = written(name, (TEXTS if task == "classify" else SERIES)[name])
    expected, sizes = seqarena.load(model(task)).predict(path), divide()
    assert json.loads(command("predict", model(task), path, "--json"))["predictions"] == expected
    assert len(sizes) > 1


@pytest.mark.parametrize(("task", "name"), [("classify", "rows.parquet"), ("forecast", "instances.jsonl")])
def test_every_output_is_the_same_in_batches(command, model, monkeypatch, task, name):
    path = written(name, (TEXTS if task == "classify" else SERIES)[name])

    def outputs():
        found = [command("predict", model(task), path)]
        for ending in ("csv", "tsv", "jsonl", "json", "txt", "parquet"):
            command("predict", model(task), path, "--output", out := Path(f"out.{ending}"))
            found.append(pd.read_parquet(out).to_dict() if ending == "parquet" else out.read_text())
        return found

    whole = outputs()
    monkeypatch.setattr(batches, "BATCH", 200)
    assert outputs() == whole
    document = json.loads(command("predict", model(task), path, "--output=both.json", "--json"))
    assert document == json.loads(Path("both.json").read_text()) == json.loads(whole[4])


def test_sampled_text_does_not_depend_on_its_batch(command, monkeypatch):
    arguments = ["predict", saved("generate", "ngram"), written("a.txt", "the\ndog\nroom\n"), "--do-sample", "--seed=1"]
    whole = command(*arguments, "--max-new-tokens=9")
    monkeypatch.setattr(batches, "BATCH", 2)
    assert command(*arguments, "--max-new-tokens=9") == whole
    assert whole.count("\n\n---\n\n") == 2


def test_a_late_fault_is_numbered_from_the_start_and_leaves_the_output_as_it_was(command, model, divide, capsys):
    divide()
    path, out = written("a.jsonl", '"a fine film"\n' * 700 + "[]\n"), written("out.csv", "earlier")
    assert "instances[700]" in command("predict", model("classify"), path, "--output", out, status=2)
    assert (out.read_text(), sorted(Path().iterdir())) == ("earlier", [path, out])
    assert seqarena.cli.main(["predict", str(model("classify")), str(path), "--json"]) == 2
    assert capsys.readouterr().out == ""


def test_the_size_limit_does_not_apply_to_a_file_or_a_folder_that_can_be_divided(command, monkeypatch):
    monkeypatch.setenv("SEQARENA_MAX_FILE_MB", "1")
    Path("parts").mkdir()
    lines = [f"{number} {'word ' * 100}end" for number in range(2500)]
    written("parts/a.jsonl.gz", gzip.compress("".join(f'"{line}"\n' for line in lines).encode()))
    written("a.txt", "\n".join(lines))
    for source in ("a.txt", "parts"):
        assert command("predict", saved("translate", "copy"), source).splitlines() == lines


def test_the_flags_of_a_cluster_need_its_address_and_a_file(command, model):
    assert "--address" in command("predict", model("classify"), written("a.txt", "a"), "--workers=2", status=2)
    assert "give DATA" in command("predict", model("classify"), "--text=a", "--address=auto", status=2)
