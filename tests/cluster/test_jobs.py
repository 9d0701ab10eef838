import json
from pathlib import Path

import pytest

from tests import toys
from tests.cluster.machines import HUB
from tests.end_to_end.manual import follow
from tests.end_to_end.product import CHECKOUT, http, started
from tests.file_server import serving_files

pytestmark = pytest.mark.cluster

FAMILIES = {"tfidf": {}, "cnn": {"width": 16, "epochs": 6}}


@pytest.fixture(scope="module")
def race(cluster):
    done = cluster.run("submit", cluster.experiment("raced", FAMILIES, 3, gpus_per_worker=0.5), "--json")
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def raced(race):
    return json.loads(race.stdout)


def test_networks_share_the_gpus_that_another_job_leaves_and_baselines_hold_none(cluster, race, raced):
    assert "Other jobs hold 0 of 6 CPUs and 2 of 4 GPUs." in race.stderr
    trials, nodes = cluster.trials(raced).values(), cluster.nodes()
    networks = [tags for tags in trials if tags["family"] == "cnn"]
    assert {nodes[tags["node"]] for tags in networks} <= {node.address for node in cluster.gpu_nodes}
    assert {tags["family"] for tags in trials if "gpus" in tags} == {"cnn"}
    assert cluster.head.address not in {nodes[tags["node"]] for tags in trials}
    assert {"CPU": 1, "GPU": 0.5} in [group["bundles"][0]["unit_resources"] for group in cluster.groups("REMOVED")]
    assert "no CUDA device" in raced["notes"][0]
    assert (raced["verdict"], raced["winner"]["alias"]) == ("beats_baseline", "champion")
    assert len(cluster.document("trials", "raced")["trials"]) == len(trials)


def test_the_finalists_are_scored_on_their_own_resources_and_not_on_the_head(cluster, raced):
    tasks = cluster.after_the_search(raced)
    assert {resources.get("GPU", 0) for resources, _ in tasks} == {0, 0.5}  # the file is small, so some are refits
    assert cluster.head.address not in {node for _, node in tasks}


def test_the_winner_is_served_from_another_folder(cluster, raced, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", cluster.environment["MLFLOW_TRACKING_URI"])
    with started("serve", "raced", "--workspace", tmp_path) as server:
        status, text = http(f"{server['url']}/v1/models/raced:predict", {"instances": ["a superb story", "so dull"]})
    assert (status, [prediction["label"] for prediction in json.loads(text)["predictions"]]) == (200, ["good", "bad"])


def test_a_new_job_on_unchanged_data_trains_nothing(cluster, raced):
    again = cluster.document("submit", "raced.yaml")
    assert [stage for stage, fate in again["stages"].items() if fate == "ran"] == ["register"]
    assert again["winner"] == raced["winner"]
    listed = cluster.document("jobs", "list")["jobs"]
    assert [(job["id"], job["status"]) for job in listed if job["name"] == "raced"] == [
        (raced["job"], "succeeded"),
        (again["job"], "succeeded"),
    ]


def test_after_gc_the_run_is_still_reproduced_from_the_dvc_remote(cluster, raced, tmp_path):
    storage = cluster.environment["SEQARENA_STORAGE"]
    assert cluster.document("gc", "--storage", storage, "--grace=1ms")["freed_bytes"]["storage"] > 0
    assert not cluster.stored("experiments/raced/trials")
    file = cluster.root / "user" / "reviews.csv"
    toys.reviews(seed=1).to_csv(file, index=False)

    flags = ["--set=resources.gpus_per_worker=0", "--set=families={tfidf: {}}", "--workspace", tmp_path]
    again = cluster.document("reproduce", raced["mlflow"]["run_id"], *flags)
    assert again["data_version"] == raced["data_version"]
    assert again["reproduces"]["same"]


@pytest.mark.parametrize(
    ("flags", "environment", "cause"),
    [
        ([], {"RAY_AUTH_TOKEN": "wrong"}, "wants its token"),
        ([], {"RAY_AUTH_TOKEN": "", "RAY_AUTH_MODE": ""}, "wants its token"),
        ([], {"MLFLOW_TRACKING_URI": ""}, "the winner would be lost"),
        ([], {"SEQARENA_STORAGE": "s3://No_Such_Bucket"}, "Cannot write to the storage"),
        ([], {"SEQARENA_STORAGE": ""}, "Nodes that share no disk need --storage"),
        (["--workers=5"], {}, "only 4 fit: Ray has 6 CPUs and 4 GPUs on 3 node(s)"),
    ],
)
def test_what_cannot_work_is_refused_with_the_cause(cluster, flags, environment, cause):
    done = cluster.run("submit", "reviews.csv", "--families=tfidf", *flags, **environment)
    assert (done.returncode, cause in done.stderr.splitlines()[-1]) == (2, True), done.stderr


def test_each_of_two_workers_streams_its_shards_from_s3(cluster):
    toys.reviews(3000).sort_values("label").to_csv(cluster.root / "user" / "large.csv", index=False)
    flags = ["--task=classify", "--stream=400", "--workers=2", "--trials=1"]
    result = cluster.document("submit", "large.csv", *flags, "--set=families={cnn: {width: 16, epochs: 2}}")
    assert result["failed_trials"] == []
    assert result["streamed"]["rows"] == pytest.approx(2600, abs=5)
    assert [key for key in cluster.stored("experiments/large/") if key.endswith(".parquet")]
    (cnn,) = (row for row in result["leaderboard"] if row["family"] == "cnn")
    assert cnn["test"]["accuracy"] > 0.9


def test_a_schedules_job_fetches_data_with_the_clusters_password_and_refits_on_a_worker(cluster):
    with serving_files(cluster.root / "user", HUB) as server:
        address = f"http://ann:${{DATA_PASSWORD}}@{server.host}/sales.csv"
        flags = ["--name=nightly", "--horizon=2", "--families=gbm", "--trials=1", "--tolerance=0", "--promote"]
        cluster.document("schedule", "add", address, "--cron=0 3 * * *", "--jobs-url", cluster.url, *flags)
        firing = cluster.document("schedule", "trigger", "nightly")
    assert (firing["outcome"], firing["version"]) == ("trained", 1)
    assert cluster.mlflow.get_model_version_by_alias("nightly", "champion").tags["family"] == "gbm"
    (job,) = (job["id"] for job in cluster.document("jobs", "list")["jobs"] if job["name"] == "nightly")
    held = [resources for resources, _ in cluster.after_the_search({"job": job})]
    assert held == [{"CPU": 1}] * 3  # the test, the refit and the report's forecast

    password, log = cluster.on_nodes["DATA_PASSWORD"], Path(firing["log"]).read_text()
    assert {login for login, _ in server.requests} == {f"ann:{password}"}
    assert password not in json.dumps([firing, log, cluster.state("jobs")])
    assert "Registered nightly/1 as champion." in log


def test_the_how_to_page_of_tuning_can_be_followed(cluster, tmp_path, monkeypatch):
    here, _, there = (CHECKOUT / "docs" / "how-to" / "tuning.md").read_text().partition("## Point at your cluster")
    assert "cnn #12" in "".join(printed for _, printed in follow(here, tmp_path))
    for name, value in cluster.environment.items():
        monkeypatch.setenv(name, value)
    ((_, printed),) = follow(there, tmp_path)
    assert [part for part in ("Registered tuned/1", "succeeded", "label,confidence") if part not in printed] == []


def test_a_forecasts_report_shows_the_future_that_a_worker_predicted(cluster):
    result = cluster.document("submit", cluster.experiment("future", {"theta": {}}, 1, data="sales.csv"))
    assert "<h3>The forecast</h3>" in Path(result["report"]).read_text()
    assert cluster.head.address not in {node for _, node in cluster.after_the_search(result)}
