import pytest

from seqarena import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.search.placement import place
from seqarena.runtime.cluster import Node


def placed(nodes, **options):
    return place(Experiment.build("a.csv", options), [Node(*node) for node in nodes], on_train=False)


@pytest.mark.parametrize(
    ("nodes", "options", "slots", "gpus"),
    [
        ([(8, 0)], {}, 8, 0),
        ([(8, 0)], {"max_concurrent": 3}, 3, 0),
        ([(8, 0)], {"workers": 3}, 2, 0),
        ([(4, 0), (16, 2)], {}, 2, 1),
        ([(16, 2)], {"gpus_per_worker": 0.4}, 4, 0.4),
        ([(16, 2)], {"gpus_per_worker": 0}, 16, 0),
    ],
)
def test_as_many_trials_run_at_once_as_fit(nodes, options, slots, gpus):
    placement = placed(nodes, **options)
    assert (placement.slots, placement.gpus) == (slots, gpus)


@pytest.mark.parametrize(
    ("nodes", "options"),
    [([(2, 0)], {"workers": 3}), ([(2, 0)], {"gpus_per_worker": 1}), ([(4, 1), (4, 1)], {"gpus_per_worker": 2})],
)
def test_a_request_that_fits_nowhere_is_refused(nodes, options):
    with pytest.raises(InputError, match="Ray has"):
        placed(nodes, **options)


def test_cores_are_pooled_only_where_all_of_one_machine_is_ours():
    assert placed([(8, 0)]).cores(all_cores=True) == 8
    assert placed([(8, 0)]).can_pool_cores
    assert not placed([(8, 0), (8, 0)]).can_pool_cores
    assert not placed([(8, 0)], max_concurrent=2).can_pool_cores
