"""Something dies in the middle of a search. Each time there is a winner, and no finished trial is run again."""

import json
import re
from collections import Counter

import pytest

from tests.end_to_end.product import eventually

pytestmark = pytest.mark.cluster

# Long enough to be caught in the middle. A learning rate to search gives it more than one trial.
LSTM = {"width": 16, "layers": 1, "epochs": 40, "patience": 60, "batch_size": 16}
SAVES = {"checkpoint_every": "0.5s"}


def caught_training(cluster, follower, name, finished):
    """Wait until that many trials have ended, and another has a new checkpoint. Gives the ended ones' records.

    Ray records a checkpoint a moment after it is stored, so only a second one shows that the first counts.
    """
    before, ended, checkpoints = cluster.stored(f"experiments/{name}/trials/").keys(), {}, set()

    def is_caught():
        assert follower.poll() is None, follower.stderr.read()
        stored = cluster.stored(f"experiments/{name}/trials/")
        ended.update({key: mark for key, mark in stored.items() if re.search(r"/tune-[^/]+/[^/]+/trial\.json$", key)})
        checkpoints.update(key for key in stored.keys() - before if key.endswith("training.pt"))
        saved = Counter(re.match(r".*/tune-[^/]+/[^/]+/", key)[0] for key in checkpoints)
        running = [count for folder, count in saved.items() if f"{folder}trial.json" not in ended]
        return len(ended) >= finished and max(running, default=0) > 1

    eventually(is_caught, seconds=900)
    return ended


def outcome(cluster, follower, ended, trials, said_before=""):
    """Check that each trial ended once, that those which had `ended` are untouched, and that one was resumed."""
    printed, said = follower.communicate(timeout=900)
    assert follower.returncode == 0, said
    assert "INFO" not in said
    result = json.loads(printed)
    assert result["failed_trials"] == []
    assert cluster.mlflow.get_model_version_by_alias(result["name"], "champion").run_id == result["mlflow"]["run_id"]
    scored = re.findall(r"^  (\w+ #\d+) +\w+ \d", said_before + said, re.MULTILINE)
    assert len(scored) == len(set(scored)), said_before + said
    tags = cluster.trials(result)
    assert sorted(label for label in tags if label.startswith("lstm")) == [f"lstm #{n + 1}" for n in range(trials)]
    assert any("resumed_at" in trial for trial in tags.values()), said
    assert ended.items() <= cluster.stored("experiments").items()
    return result, said


def test_the_trials_workers_are_killed_and_then_the_driver(cluster):
    follower = cluster.submit(experiment := cluster.experiment("killed", {"lstm": LSTM}, 5, **SAVES))
    ended = caught_training(cluster, follower, "killed", finished=2)
    for node in cluster.workers:
        for process in node.processes("ray::ImplicitFunc"):
            process.kill()
    ended = caught_training(cluster, follower, "killed", finished=len(ended) + 1) | ended
    for process in cluster.head.processes("seqarena.pipelines.jobs.entry"):
        process.kill()
    _, before = follower.communicate(timeout=120)
    assert follower.returncode == 1
    assert "lost its worker" in before
    assert "goes on from its finished trials" in before

    _, said = outcome(cluster, cluster.submit(experiment), ended, 5, before)
    assert int(re.search(r"going on from (\d+) finished trials", said)[1]) >= len(ended)


def test_one_of_two_fsdp_workers_on_different_nodes_is_killed_and_both_refit_the_winner(cluster):
    data, families = {"path": "sales.csv", "horizon": 2}, {"lstm": LSTM | {"epochs": 25, "learning_rate": 0.01}}
    follower = cluster.submit(cluster.experiment("sharded", families, 1, data, workers=2, strategy="fsdp", **SAVES))
    ended = caught_training(cluster, follower, "sharded", finished=1)
    here, there = (node.processes("ray::RayTrainWorker") for node in cluster.gpu_nodes)
    assert (len(here), len(there)) == (1, 1)  # each asks for a whole GPU, and each node has one that is free
    there[0].kill()
    result, said = outcome(cluster, follower, ended, 1)
    assert cluster.trials(result)["lstm #1"]["launcher"] == "train"
    assert "Refitting lstm" in said
    assert len(cluster.document("predict", "sharded")["predictions"][0]["forecast"]) == 2


def test_a_stopped_job_gives_back_what_its_train_job_held(cluster):
    endless = {"lstm": LSTM | {"epochs": 100_000, "patience": 100_000}}
    follower = cluster.submit(cluster.experiment("stopped", endless, 1, workers=2, **SAVES))
    caught_training(cluster, follower, "stopped", finished=0)
    (job,) = re.findall(r"The job (\S+) is still running 'stopped'", cluster.run("submit", "stopped.yaml").stderr)
    assert cluster.groups("CREATED")
    assert cluster.document("jobs", "stop", job)["jobs"][0]["status"] == "stopped"
    assert "was stopped" in follower.communicate(timeout=120)[1]
    eventually(lambda: not cluster.groups("CREATED", "PENDING"))
    eventually(lambda: not any(node.processes("ray::RayTrainWorker") for node in cluster.workers))


def test_a_cluster_that_autoscales_is_waited_for_and_the_node_that_it_gives_is_lost(cluster):
    """The test plays the autoscaler: it starts a node of the size that it sees wanted, which has no GPU."""

    def scale_up():
        eventually(lambda: any(one["bundles"][0]["unit_resources"] == {"CPU": 3} for one in cluster.groups("PENDING")))
        return cluster.add_node(cpus=3, gpus=0)

    cluster.head.launcher_file.write_text("max_workers: 5\n")
    families = {"lstm": LSTM | {"resources": {"cpus": 3, "gpus": 0}}}
    follower = cluster.submit(cluster.experiment("growing", families, 2, **SAVES))
    node = scale_up()
    ended = caught_training(cluster, follower, "growing", finished=2)
    node.pull_the_plug()
    node = scale_up()
    result, said = outcome(cluster, follower, ended, 2)
    assert "Waiting for the cluster to scale up to 1 worker(s), each with 3 CPU" in said
    assert "lost its worker" in said
    assert cluster.nodes()[cluster.trials(result)["lstm #2"]["node"]] == node.address
