"""Runs a search as one Tune experiment, which a later search of the same problem resumes."""

import os
from typing import Any

import ray
from ray import tune

from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.config import seconds
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.allocator import Allocator
from seqarena.pipelines.search.store import TrialStore
from seqarena.pipelines.search.trial import TrialData
from seqarena.pipelines.search.tuning.algorithm import AllocatorSearch
from seqarena.pipelines.search.tuning.recording import Recorder
from seqarena.pipelines.search.tuning.schedulers import PerFamilyScheduler
from seqarena.pipelines.search.tuning.trainable import TrialInputs, train_trial

_FAILURES = tune.FailureConfig(max_failures=3)
# Tune saves its whole state whenever a trial has made this many checkpoints. With 1, that would be after every trial.
_CHECKPOINTS_KEPT = 2


def run_on_tune(allocator: Allocator, project: Project, data: TrialData, store: TrialStore, channel: Channel) -> None:
    """Run trials until the allocator has no more.

    This calls `tune.run` rather than a `Tuner`, whose `restore` takes the searcher and its limits from the first run's
    pickle. A resumed search has a new deadline, and an extended one more trials.
    """
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(allocator.capacity.most_slots)
    os.environ["TUNE_DISABLE_SIGINT_HANDLER"] = "1"  # or an interrupted search would go on to name a winner
    experiment = _experiment(allocator, project, data, store)
    algorithm = AllocatorSearch(allocator, experiment, store, data)
    with allocator.capacity:
        tune.run(
            experiment,  # type: ignore[arg-type]
            search_alg=algorithm,
            scheduler=PerFamilyScheduler(algorithm),
            callbacks=[Recorder(algorithm, project, channel)],
            resume_config=tune.ResumeConfig() if store.can_resume else None,
            reuse_actors=True,
            raise_on_failed_trial=False,
            verbose=0,
        )
    store.tidy()


def _experiment(allocator: Allocator, project: Project, data: TrialData, store: TrialStore) -> tune.Experiment:
    resources = {name: family.resources for name, family in allocator.families.items()}
    is_pbt = allocator.search.scheduler_name == "pbt"
    inputs = TrialInputs(
        data=ray.put(data),
        experiment=store.tune,
        resources=resources,
        pooled={name: allocator.capacity.pooled(own) for name, own in resources.items()},
        checkpoint_seconds=seconds(project.experiment.resources.checkpoint_every),
        checkpoints_every_epoch=is_pbt,
    )

    def request(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return resources.get(config["family"], TrialResources()).for_tune()  # a restored trial's family may have left

    filesystem, path = store.root.for_arrow()
    return tune.Experiment(
        store.tune.name,
        tune.with_resources(tune.with_parameters(train_trial, inputs=inputs), request),
        storage_path=path,
        storage_filesystem=filesystem,
        # PBT may hand a trial any checkpoint of another, however old.
        checkpoint_config=tune.CheckpointConfig(num_to_keep=None if is_pbt else _CHECKPOINTS_KEPT),
        max_failures=_FAILURES.max_failures,
    )
