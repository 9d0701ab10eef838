"""Capacity, Train jobs and the doctor, on real Ray nodes."""

import json
import os
import signal
import time
from types import SimpleNamespace

import pytest

import seqarena
from seqarena import InputError
from seqarena.components.base.errors import SkippedError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.storage import Storage
from tests.end_to_end import product
from tests.end_to_end.product import eventually
from tests.pipelines.placement.local_cluster import free, hold, in_own_process

pytestmark = pytest.mark.slow


def secured(folder, said, **options):
    from seqarena.pipelines.placement.capacity import Capacity

    project = SimpleNamespace(experiment=Experiment.build("a.csv", {"address": "auto", **options}))
    capacity = Capacity(project, said.append)
    capacity.ensure_ready(Storage(str(folder / "trials")))
    return capacity


def pending_groups():
    from ray.util import placement_group_table

    return [group["bundles"][0] for group in placement_group_table().values() if group["state"] == "PENDING"]


@in_own_process
def test_capacity_follows_other_jobs_new_nodes_and_the_autoscaler(cluster, folder):
    from ray.util import remove_placement_group

    cluster.add_node(num_cpus=2)
    eventually(lambda: free("CPU") == 2)
    for options, cores in [({}, 2), ({"max_concurrent": 1}, 1)]:  # pooled only where all of one machine is ours
        capacity = secured(folder, [], **options)
        assert capacity.pooled(capacity.resources("cnn", "neural")).cpus == cores

    cluster.add_node(num_cpus=4, num_gpus=2)
    eventually(lambda: free("GPU") == 2)
    first, second, said = hold(GPU=1), hold(GPU=1), []
    capacity = secured(folder, said)
    network, baseline = capacity.resources("cnn", "neural"), capacity.resources("tfidf", "baseline")
    assert "Other jobs hold 0 of 6 CPUs and 2 of 2 GPUs." in said
    assert not capacity.cuda
    assert capacity.pooled(baseline).cpus == 1
    assert not capacity.has_room(network, [network])
    assert capacity.has_room(baseline, [network, *[baseline] * 5])
    eventually(lambda: capacity.follow([], [network]) or "0 of its 2 GPUs are free" in said[-1])
    for group, slots in [(first, 1), (second, 2)]:
        remove_placement_group(group)
        eventually(
            lambda slots=slots: capacity.follow([], []) or (free("GPU"), capacity.slots(network)) == (slots,) * 2
        )
    assert [capacity.has_room(baseline, [network] * 2 + [baseline] * n) for n in (1, 2)] == [True, False]

    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 8\n")
    capacity = secured(folder, said, gpus_per_worker=1)
    with capacity:
        full = [*[network] * 2, *[baseline] * 6]
        hold(GPU=2)
        eventually(lambda: capacity.follow(full, []) or pending_groups())
        assert [bundle.get("GPU") for bundle in pending_groups()] == [1, 1]  # and nothing for CPUs alone
    eventually(lambda: not pending_groups())

    (vectors := folder / "vectors.txt").touch()
    capacity = secured(folder, said, gpus_per_worker=0, families={"cnn": {"vectors": str(vectors)}})
    vectors.rename(folder / "elsewhere")
    cluster.add_node(num_cpus=1)
    with pytest.raises(InputError, match=r"cannot see .*vectors.txt"):
        eventually(lambda: capacity.follow([], []))


@in_own_process
def test_a_train_job_stays_off_the_head_ends_with_its_trial_and_gives_up_its_start(cluster, folder):
    import ray
    from ray import tune

    from seqarena.pipelines.placement.train_job import run_train_job

    worker = cluster.add_node(num_cpus=1)
    eventually(lambda: free("CPU") == 1)
    capacity = secured(folder, [])
    capacity.ensure_ready(Storage(str(folder)), on_train=True)
    resources = capacity.resources("cnn", "neural")

    def work():
        ray.train.report({"epoch": 1})
        time.sleep(3600)

    def trial(config):
        here = {"node": ray.get_runtime_context().get_node_id()}
        storage = Storage(str(folder / tune.get_context().get_trial_id()))

        def on_report(metrics, checkpoint):
            if not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            tune.report(metrics | here)

        run_train_job(work, resources, storage, deadline=time.time() + 60, on_report=on_report)

    # The first trial's retry, and then the second trial, can start only once the worker before it is gone.
    results = tune.Tuner(
        tune.with_resources(trial, resources.for_tune()),
        tune_config=tune.TuneConfig(num_samples=2, max_concurrent_trials=1, reuse_actors=True),
        run_config=tune.RunConfig(
            storage_path=str(folder), stop={"epoch": 1}, failure_config=tune.FailureConfig(1), verbose=0
        ),
    ).fit()
    assert [(result.error, result.metrics["node"]) for result in results] == [(None, worker.node_id)] * 2
    eventually(lambda: free("CPU") == 1)

    hold(CPU=1)
    of_another_ray = ray.PlacementGroupID(os.urandom(ray.PlacementGroupID.size()))
    (Storage(str(folder / "late")) / "placement-group").write(of_another_ray.binary())
    with pytest.raises(SkippedError, match="no room for 1 worker"):
        run_train_job(work, resources, Storage(str(folder / "late")), deadline=time.time())


@in_own_process
def test_the_doctor_names_unusable_gpus_and_still_fits_on_a_busy_cluster(cluster, folder):
    cluster.add_node(num_cpus=1, num_gpus=1)
    eventually(lambda: free("GPU") == 1)
    hold(CPU=1, GPU=1)
    done = product.seqarena("doctor", "--address", cluster.address, "--timeout=10m", "--json", cwd=folder)
    checks = json.loads(done.stdout)["checks"]
    troubles = [(check["check"], check["status"]) for check in checks if check["status"] != "ok"]
    assert (done.returncode, troubles) == (1, [("ray", "warning"), ("gpus", "failed")]), checks
    assert "--num-gpus=0" in done.stderr.splitlines()[-1]
    assert (checks[-1]["check"], [check["check"] for check in checks].count("versions")) == ("fit", 2)


def test_the_doctor_finds_nothing_wrong_with_the_embedded_ray(tmp_path):
    document = seqarena.doctor(workspace=tmp_path, timeout="10m")
    assert (document["ok"], document["checks"][-1]["check"]) == (True, "fit"), document


def test_the_doctor_reports_every_store_that_is_down(tmp_path, monkeypatch):
    closed = f"127.0.0.1:{product.free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:SECRET@{closed}")
    (tmp_path / "file").touch()
    document = seqarena.doctor(closed, storage=str(tmp_path / "file" / "runs"), workspace=tmp_path / "arena")
    assert [(check["check"], check["status"]) for check in document["checks"]] == [
        (name, "failed") for name in ("mlflow", "storage", "ray")
    ]
    assert "SECRET" not in str(document)
