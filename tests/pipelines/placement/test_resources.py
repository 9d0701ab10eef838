import pytest

from seqarena import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.placement.resources import resources_of
from seqarena.runtime.cluster import Node


def placed(nodes, kind="neural", own=None, cuda=True, **options):
    """The resources of a trial, and how many fit."""
    experiment = Experiment.build("a.csv", {"families": {"f": {"resources": own}}, **options})
    nodes = [Node(*node) for node in nodes]
    resources = resources_of(experiment, "f", kind, nodes, cuda=cuda, on_train=False)
    resources.check_fits(nodes)
    return resources, resources.room(nodes) // resources.workers


@pytest.mark.parametrize(
    ("nodes", "options", "cpus", "gpus", "slots"),
    [
        ([(8, 0)], {}, 1, 0, 8),
        ([(8, 0)], {"workers": 3}, 1, 0, 2),
        ([(4, 0), (16, 2)], {}, 4, 1, 2),
        ([(16, 2), (4, 2)], {}, 2, 1, 4),
        ([(2, 4)], {}, 1, 1, 2),
        ([(16, 2)], {"gpus_per_worker": 0.4}, 3, 0.4, 4),
        ([(16, 2)], {"gpus_per_worker": 0}, 1, 0, 16),
        ([(16, 2)], {"own": {"cpus": 2, "gpus": 0.25, "workers": 2}}, 2, 0.25, 4),
        ([(4, 0), (16, 2)], {"kind": "baseline", "gpus_per_worker": 1}, 1, 0, 20),
        ([(4, 0), (16, 2)], {"kind": "baseline", "own": {"cpus": 8}}, 8, 0, 2),
        ([(16, 2)], {"kind": "zero_shot", "workers": 2}, 4, 1, 2),
    ],
)
def test_a_trial_asks_for_what_it_can_use_and_as_many_run_as_fit(nodes, options, cpus, gpus, slots):
    resources, fit = placed(nodes, **options)
    assert (resources.cpus, resources.gpus, fit) == (cpus, gpus, slots)


def test_with_several_workers_neither_a_baseline_nor_a_train_driver_lands_on_a_head_with_no_cpus():
    nodes = [(0, 0, "head", "", True), (4, 0)]
    assert placed(nodes, "naive", workers=2)[0].for_tune().bundles == [{"CPU": 1}]
    network, _ = placed(nodes, workers=2)
    assert (network.on_train, network.avoided_node) == (True, "head")
    assert "CPU" not in network.for_tune().required_resources


def test_gpus_that_pytorch_cannot_use_are_held_but_not_used():
    resources, _ = placed([(4, 1)], cuda=False)
    assert (resources.gpus, resources.device()) == (1, "cpu")


@pytest.mark.parametrize(
    ("nodes", "options", "words"),
    [
        ([(2, 0)], {"workers": 3}, "only 2 fit: Ray has 2 CPUs"),
        ([(2, 0)], {"gpus_per_worker": 1}, "only 0 fit"),
        ([(4, 0), (4, 0)], {"own": {"cpus": 6}}, "only 0 fit"),
        ([(8, 2)], {"gpus_per_worker": 2}, "one GPU .* give --workers"),
        ([(8, 2)], {"own": {"gpus": 2}}, "one GPU .* give --workers"),
        ([(8, 2)], {"own": {"gpu": 1}}, "families.f.resources.gpu'"),
        ([(8, 2)], {"own": 2}, "families.f.resources"),
        ([(8, 2)], {"kind": "baseline", "own": {"gpus": 1}}, "cannot use a GPU"),
        ([(8, 2)], {"kind": "baseline", "own": {"workers": 2}}, "trains no network"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(nodes, options, words):
    with pytest.raises(InputError, match=words):
        placed(nodes, **options)


def test_a_familys_resources_are_no_hyperparameter_and_travel_with_a_job():
    experiment = Experiment.build("a.csv", {"families": "hf:org/v1.5"}, {"families.hf:org/v1.5.resources.workers": 2})
    assert experiment.families == {"hf:org/v1.5": {}}
    assert experiment.relocated({})["families"]["hf:org/v1.5"]["resources"]["workers"] == 2
