from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from seqarena.components.families.scratch.recurrent import Gru
from tests import toys
from tests.end_to_end.product import seqarena
from tests.end_to_end.test_run import children, rows


@pytest.fixture(scope="module")
def one_and_two(folder, race, two_cores):
    toys.reviews(rows=203).to_csv(folder / "ddp.csv", index=False)
    # Each worker would draw its own dropout masks. An odd batch size gives the workers unequal shares.
    still = dict.fromkeys(["head_dropout", *(key for key in Gru.Config.model_fields if "dropout" in key)], 0)
    settings = {"width": 16, "epochs": 3, "batch_size": 7, "learning_rate": 0.01, **still}
    flags = [f"--set=families.gru.{key}={value}" for key, value in settings.items()]
    flags.append("--max-concurrent=1")  # for one thread, as other tests share the cores
    one = race("train", folder / "ddp.csv", "--family", "gru", "--trials", "1", *flags)
    return one, race("train", folder / "ddp.csv", "--from", "ddp", "--trials", "1", "--workers", "2")


def test_two_ray_train_workers_learn_as_one_does(one_and_two):
    one, two = (load_file(Path(r["winner"]["bundle"]) / "model" / "weights.safetensors") for r in one_and_two)
    torch.testing.assert_close(two, one, atol=2e-3, rtol=0)
    assert rows(one_and_two[1])["gru"]["validation"] == pytest.approx(
        rows(one_and_two[0])["gru"]["validation"], abs=5e-3
    )
    assert one_and_two[1]["winner"]["test"]["accuracy"] > 0.9
    for workers, result in enumerate(one_and_two, start=1):
        (run,) = (run for run in children(result)[2] if run.data.params["family"] == "gru")
        assert (run.data.tags["launcher"], run.data.params["workers"]) == ("train", str(workers))


def test_a_names_second_version_is_the_challenger(one_and_two):
    assert [(r["winner"]["version"], r["winner"]["alias"]) for r in one_and_two] == [(1, "champion"), (2, "challenger")]


def test_more_workers_than_fit_are_refused_with_the_arithmetic(one_and_two, folder, workspace, address):
    done = seqarena(
        "train", folder / "ddp.csv", "--family=gru", "--workers=999", "--workspace", workspace, "--address", address
    )
    assert done.returncode == 2
    assert "999 worker(s)" in done.stderr
