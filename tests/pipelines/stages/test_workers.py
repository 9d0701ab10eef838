"""The work after a search runs on its family's resources, and not in the driver."""

import os
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from seqarena import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.runtime.storage import Storage
from tests.end_to_end.product import eventually
from tests.pipelines.placement.local_cluster import free, hold, in_own_process


def project_in(folder, **options):
    return SimpleNamespace(experiment=Experiment.build("a.csv", options), shared=Storage(str(folder / "shared")))


def scored(family, kind):
    return Trial(order=TrialSpec(family=family, kind=kind, number=0, settings={}, seed=0), status="scored")


def test_on_a_laptop_it_runs_in_the_driver_and_starts_no_ray(tmp_path):
    from seqarena.pipelines.stages.workers import WorkItem, resources_for, run_tasks

    project, channel = project_in(tmp_path), SimpleNamespace(join_ray=partial(pytest.fail, "Ray was asked for."))
    resources = resources_for(scored("lstm", "neural"), project, channel)
    work = WorkItem(lambda inputs, output, worker: (os.getpid(), output), resources, [], tmp_path)
    assert run_tasks([work], project, channel) == [(os.getpid(), tmp_path)]


@pytest.mark.slow
@in_own_process
def test_on_a_cluster_it_runs_on_the_familys_resources_and_says_what_it_waits_for(cluster, folder):
    import ray
    from ray.util import remove_placement_group

    from seqarena.pipelines.stages.workers import WorkItem, predict_in_parallel, resources_for, run_tasks
    from seqarena.runtime.cluster import live_nodes
    from tests.components.tasks.forecast.toys import fitted, prepare, seasonal

    node = cluster.add_node(num_cpus=1, num_gpus=1)
    eventually(lambda: free("GPU") == 1)
    other_job, said = hold(GPU=1), []
    channel = SimpleNamespace(
        join_ray=live_nodes, echo=lambda text: (said.append(text), remove_placement_group(other_job))
    )
    project = project_in(folder, address="auto")
    for name in ("in", "lstm", "gbm"):
        (folder / name).mkdir()
    (folder / "in" / "weights").write_text("tested")

    def where(inputs, output, worker):
        (output / "weights").write_text((inputs[0] / "weights").read_text() + " and refitted")
        return ray.get_runtime_context().get_node_id(), len(ray.get_gpu_ids())

    works = [
        WorkItem(where, resources_for(scored(family, kind), project, channel), [folder / "in"], folder / family)
        for family, kind in [("lstm", "neural"), ("gbm", "baseline")]
    ]
    assert run_tasks(works, project, channel) == [(node.node_id, 1), (node.node_id, 0)]
    assert "0 of its 1 GPUs are free" in said[0]
    assert (folder / "lstm" / "weights").read_text() == "tested and refitted"
    assert not project.shared.files()

    def refuse(inputs, output, worker):
        raise InputError("No such rows.")

    with pytest.raises(InputError, match=r"^No such rows.$"):
        run_tasks([WorkItem(refuse, works[1].resources, [], folder)], project, channel)

    prepared = prepare({f"s{n}": seasonal(60, seed=n) for n in range(9)}, "MS", horizon=3)
    model, cases = fitted(prepared, "mstl").bundle.model, prepared.task.cases(prepared.test, prepared.train)
    np.testing.assert_allclose(predict_in_parallel(model, cases.instances), model.predict(cases.instances))
