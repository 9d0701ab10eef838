"""A trial whose worker dies, on a real Ray."""

import os

import pytest

from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Trial, TrialSpec
from seqarena.pipelines.search.store import TrialStore
from seqarena.pipelines.search.trial import TrialData
from seqarena.runtime.storage import Storage
from tests.components.text.toys import prepare, reviews
from tests.end_to_end.product import eventually
from tests.pipelines.placement.local_cluster import in_own_process


@pytest.mark.slow
@in_own_process
def test_a_trial_is_not_run_again_if_its_worker_dies_after_the_last_report(cluster, folder):
    import ray
    from ray import tune

    from seqarena.pipelines.search.tuning.trainable import RECORD, TrialInputs, config_of, train_trial

    cluster.add_node(num_cpus=1)
    parts, store, records = prepare(reviews(100)), TrialStore(Storage(str(folder)), "problem"), []
    data, resources = TrialData(parts.task, "accuracy", parts.train, parts.validation), {"majority": TrialResources()}
    inputs = TrialInputs(ray.put(data), store.tune, resources, resources, 60, False)

    def dies_once(config):
        train_trial(config, inputs)
        if not (folder / "died").exists():
            eventually((folder / "saved").exists)
            (folder / "died").touch()
            os._exit(1)

    class Recorder(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            records.append(Trial.model_validate_json(result[RECORD]).model_copy(update={"tune_id": trial.trial_id}))
            store.write(records[-1])

        def on_trial_save(self, iteration, trials, trial, **info):
            (folder / "saved").touch()

    (trial,) = tune.run(
        dies_once,
        config=config_of(TrialSpec(family="majority", kind="naive", number=0, settings={}, seed=0)),
        storage_path=str(folder / "tune"),
        callbacks=[Recorder()],
        max_failures=1,
    ).trials
    assert (trial.status, trial.num_failures, len(records)) == ("TERMINATED", 1, 1)
    assert (Storage(trial.checkpoint.path) / TRIAL_BUNDLE).exists()
