"""The life of a model: trained, trained again, promoted, rolled back and reproduced."""

import json
from pathlib import Path

import pytest
from mlflow import MlflowClient

from tests import toys
from tests.end_to_end.conftest import ONE_WORKER
from tests.end_to_end.product import document, seqarena

pytestmark = pytest.mark.slow

SALES = toys.sales(108)
GROWING = {
    "forecast": (SALES[SALES["month"] < "2023"], SALES, ["--families=naive", "--horizon=2"], ["--families=theta"]),
    "classify": (toys.reviews(400)[:300], toys.reviews(400), ["--families=majority"], ["--families=tfidf"]),
}


@pytest.mark.parametrize("task", GROWING)
def test_the_winner_on_a_grown_file_is_promoted_rolled_back_and_reproduced(address, folder, tmp_path, task):
    old, grown, flags, better = GROWING[task]
    name, here = f"growing_{task}", ["--workspace", tmp_path]  # `gc` would delete the trials that other tests read
    on_ray = ["--address", address, "--gpus-per-worker=0", ONE_WORKER]
    for frame, more in [(old, []), (grown, better)]:
        frame.to_csv(path := folder / f"{name}.csv", index=False)
        result = document("run", path, "--trials=1", *flags, *more, *on_ray, *here)
    assert (result["winner"]["version"], result["winner"]["alias"]) == (2, "challenger")

    promoted = document("promote", name, *here)
    assert (promoted["promoted"], promoted["champion"]) == (True, 2)
    # The champion saw none of the challenger's test part, so the gate must arrive at the run's own figure.
    assert promoted["score"] == pytest.approx(result["winner"]["test"][result["metric"]])
    assert document("rollback", name, *here)["champion"] == 1
    refused = seqarena("promote", f"{name}/2", "--max-latency=0.0001ms", "--json", *here)
    assert (refused.returncode, json.loads(refused.stdout)["champion"]) == (3, 1)
    (listed,) = document("models", name, *here)["models"]
    assert (listed["aliases"], [move["action"] for move in listed["history"]]) == (
        {"champion": 1},
        ["promote", "rollback"],
    )
    assert listed["versions"][1]["test"] == result["winner"]["test"]

    path.unlink()
    document("gc", *here)
    again = document("reproduce", result["mlflow"]["run_id"], "--address", address, *here)
    assert (again["stages"]["search"], again["reproduces"]["same"]) == ("ran", True)


def test_a_repeated_run_tells_the_registry_as_it_is_and_not_as_it_was(race, workspace, folder):
    toys.sales().to_csv(path := folder / "repeated.csv", index=False)
    command = ["run", path, "--trials=1", "--families=naive", "--horizon=2"]
    first = race(*command)
    manifest = json.loads((Path(first["winner"]["bundle"]) / "manifest.json").read_text())
    assert (first["winner"]["alias"], [*manifest["companions"]]) == (
        "champion",
        ["history.parquet", "tested/manifest.json"],
    )
    client = MlflowClient(*[first["mlflow"]["tracking_uri"]] * 2)
    client.delete_registered_model_alias("repeated", "champion")
    again = race(*command)
    assert (again["stages"]["register"], again["winner"]["alias"]) == ("skipped", None)
    client.delete_model_version("repeated", "1")
    anew = race(*command)
    assert (anew["stages"]["refit"], anew["winner"]["version"], anew["winner"]["alias"]) == ("skipped", 2, "challenger")
    assert len(document("predict", "repeated/2", "--workspace", workspace)["predictions"]) == 2
